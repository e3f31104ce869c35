# 3D-ViT as its paper reads, where that differs from its authors' code.
recipe: 3d-vit
method#contrast:
  _target_: sonoswitch.scripts.ops.contrast.image_info_nce
  _mode_: callable
  temperature: 0.1
method#crossed: false
method#strong_learns: true
method#peer_learns: true
method#train_projectors: true
method#ignore_unsure: true
method#ramp_twice: true

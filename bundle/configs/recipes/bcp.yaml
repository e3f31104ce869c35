# Bidirectional copy-paste (Bai et al., CVPR 2023).
recipe: bcp
extends: [protocols/constant-rate.yaml]

steps: 40000
method:
  _target_: sonoswitch.scripts.training.methods.bcp.CopyPaste
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  pretraining_share: 0.25
  pseudo_weight: 0.5
method_handlers:
  pseudo_labels:
    _target_: sonoswitch.scripts.training.handlers.pseudo_labels.PseudoLabelHandler
    largest_region: true
    train_mode_parts: 2
  box:
    _target_: sonoswitch.scripts.training.handlers.mss.MSSHandler
    coarse_patches: 1
    coarse_side: 0.6667
    fine_patches: 0
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.99
    buffers: true

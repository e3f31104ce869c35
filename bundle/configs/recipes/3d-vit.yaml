# 3D-ViT (Wang and Ma, ICCV Workshops 2023), as its authors' code has it.
recipe: 3d-vit
extends: [protocols/common.yaml, networks/swin-unet.yaml]

augmentations: {labeled: null, unlabeled: null}  # CTAugment makes both views.
projector_def:
  _target_: sonoswitch.scripts.networks.projector.Projector
  num_classes: "@num_classes"
  final_convolution: false
method:
  _target_: sonoswitch.scripts.training.methods.dual_vit.DualViT
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  peer: "%network_def"
  projectors: ["%projector_def", "%projector_def"]
  contrast:
    _target_: sonoswitch.scripts.ops.contrast.dense_info_nce
    _mode_: callable
    temperature: 0.07
    norm: 1
  labeled_weight: 1.0
  unlabeled_weight: 0.1
  threshold: 0.95
method_handlers:
  ct_augment:
    _target_: sonoswitch.scripts.training.handlers.ct_augment.CTAugmentHandler
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.999
    warm_up: 1
    student: projectors
    teacher: average_projectors

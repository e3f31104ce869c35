# The outlines alone, with the network, augmentations and averaged weights of `switch`.
extends: [networks/dinov2-small.yaml]
recipe: supervised
recipe_version: 2
image_size: [224, 224]
steps: 4200
amp:
  _target_: sonoswitch.scripts.hardware.has_fast_bfloat16
  device: "@device"
labeled_batch: 4
unlabeled_batch: 0
learning_rate: 1.0e-3
optimizer:
  _target_: torch.optim.AdamW
  _mode_: callable
  lr: "@learning_rate"
  weight_decay: 0.01
  fused: true
schedule:
  _target_: sonoswitch.scripts.ops.schedules.warm_cosine
  _mode_: callable
method:
  _target_: sonoswitch.scripts.training.methods.lean_switch.LeanSwitch
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  max_grad_norm: 1.0
  pretraining_share: 1
  patch_share: 0.5
method_handlers:
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.99
    warm_up: 8
    buffers: true
    each_stage: false
augmentations:
  labeled: "@policies#probe"
  unlabeled: null
min_confidence: 0.85

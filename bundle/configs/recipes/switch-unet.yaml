# Switch under its paper's protocol (Qu et al., IEEE TNNLS 2026).
recipe: switch-unet
image_size: [256, 256]
steps: 40000
cpu_minutes: null
labeled_batch: 8
unlabeled_batch: 8
learning_rate: 0.05
network_def:
  _target_: sonoswitch.api.UNet
  num_classes: "@num_classes"
initial_weights: null
optimizer:
  _target_: torch.optim.SGD
  _mode_: callable
  lr: "@learning_rate"
  momentum: 0.9
  weight_decay: 1.0e-4
  fused: true
schedule:
  _target_: sonoswitch.scripts.ops.schedules.cosine_decay
  _mode_: callable
method:
  _target_: sonoswitch.scripts.training.methods.switch.Switch
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  projector:
    _target_: sonoswitch.scripts.networks.projector.Projector
    num_classes: "@num_classes"
  pretraining_share: 0.25
  pseudo_weight: 0.5
  contrast_weight: 0.1
  consistency_weight: 0.1
  temperature: 0.07
method_handlers:
  pseudo_labels:
    _target_: sonoswitch.scripts.training.handlers.pseudo_labels.PseudoLabelHandler
    largest_region: true
    train_mode_parts: 2
  mss:
    _target_: sonoswitch.scripts.training.handlers.mss.MSSHandler
    coarse_patches: 2
    coarse_side: 0.5
    fine_patches: 2
    fine_side: 0.125
  fds:
    _target_: sonoswitch.scripts.training.handlers.fds.FDSHandler
    ratio: 0.0175
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.99
augmentations:
  labeled: "@policies#weak_or_strong"
  unlabeled: "@policies#weak"

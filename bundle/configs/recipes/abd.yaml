# Adaptive bidirectional displacement (Chi et al., CVPR 2024), in its form on BCP.
recipe: abd
extends: [recipes/bcp.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.abd.AdaptiveDisplacement
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  pretraining_share: 0.25
  pseudo_weight: 0.5
  peer: "%network_def"
method_handlers:
  start_alike:
    _target_: sonoswitch.scripts.training.handlers.start_alike.StartAlikeHandler
  second_view:
    _target_: sonoswitch.scripts.training.handlers.second_view.SecondViewHandler
    augmentation: "@policies#box_and_jitter"
  strong_pseudo_labels:
    _target_: sonoswitch.scripts.training.handlers.pseudo_labels.PseudoLabelHandler
    largest_region: true
    train_mode_parts: 2
    view: _strong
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

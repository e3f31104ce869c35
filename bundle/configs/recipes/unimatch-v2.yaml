# UniMatch V2 (Yang, Zhao and Zhao, TPAMI 2025), under the common settings.
recipe: unimatch-v2
extends: [protocols/common.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.unimatch.UniMatch
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
method_handlers:
  pseudo_labels:
    _target_: sonoswitch.scripts.training.handlers.pseudo_labels.PseudoLabelHandler
    largest_region: false
    min_confidence: 0.95
  strong_view:
    _target_: sonoswitch.scripts.training.handlers.strong_view.StrongViewHandler
    augmentation: "@policies#jitter_blur_and_cutmix"
    copies: 2
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.996
    warm_up: 1
    buffers: true

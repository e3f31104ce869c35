# FixMatch (Sohn et al., NeurIPS 2020), as UniMatch V2's baseline has it.
recipe: fixmatch
extends: [protocols/common.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.fixmatch.FixMatch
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
    copies: 1
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.996
    warm_up: 1
    buffers: true

# The outlines alone, under Switch's protocol and with its augmentations.
extends: [recipes/switch-unet.yaml]
recipe: supervised-unet
steps: 30000
labeled_batch: 16
unlabeled_batch: 0
method:
  _target_: sonoswitch.scripts.training.methods.supervised.Supervised
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
method_handlers: {}
augmentations:
  labeled: "@policies#weak_or_strong"
  unlabeled: null

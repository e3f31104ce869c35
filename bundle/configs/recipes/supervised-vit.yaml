# The outlines alone, with 3D-ViT's network and the settings that its rivals share.
recipe: supervised-vit
extends: [protocols/common.yaml, networks/swin-unet.yaml]

unlabeled_batch: 0
method:
  _target_: sonoswitch.scripts.training.methods.supervised.Supervised
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"

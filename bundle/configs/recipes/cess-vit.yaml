# CESSViT (Wang et al., ICIP 2022): two Swin-UNets teach each other.
recipe: cess-vit
extends: [protocols/common.yaml, networks/swin-unet.yaml]

labeled_batch: 8
unlabeled_batch: 8
method:
  _target_: sonoswitch.scripts.training.methods.cps.CrossPseudoSupervision
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  peer: "%network_def"
  peer_loss:
    _target_: sonoswitch.scripts.ops.losses.dice_loss
    _mode_: callable

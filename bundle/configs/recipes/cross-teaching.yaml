# Cross teaching between a CNN and a transformer (Luo et al., MIDL 2022).
recipe: cross-teaching
extends: [protocols/common.yaml]

image_size: [224, 224]
labeled_batch: 8
unlabeled_batch: 8
peer_def:
  _target_: sonoswitch.api.SwinUNet
  num_classes: "@num_classes"
peer_start:
  _target_: sonoswitch.scripts.networks.pretrained.PretrainedSwin
  repository: microsoft/swin-tiny-patch4-window7-224
  revision: d00d478bfaf1f417d34a1186673ad4b4be264c51
  folder: "@weights_dir"
method:
  _target_: sonoswitch.scripts.training.methods.cps.CrossPseudoSupervision
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  peer: "@peer_def"
  peer_loss:
    _target_: sonoswitch.scripts.ops.losses.dice_loss
    _mode_: callable

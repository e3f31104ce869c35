# Deep adversarial network (Zhang et al., MICCAI 2017).
recipe: dan
extends: [protocols/common.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.dan.DeepAdversarialNetwork
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  discriminator:
    _target_: sonoswitch.scripts.networks.discriminator.Discriminator
    num_classes: "@num_classes"
  discriminator_optimizer:
    _target_: torch.optim.Adam
    _mode_: callable
    lr: 1.0e-4
    betas: [0.9, 0.99]
    fused: true

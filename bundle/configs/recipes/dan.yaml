# Deep adversarial network (Zhang et al., MICCAI 2017).
recipe: dan
image_size: [256, 256]
steps: 30000
cpu_minutes: null
amp: false
labeled_batch: 12
unlabeled_batch: 12
learning_rate: 0.01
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
  _target_: sonoswitch.scripts.ops.schedules.polynomial_decay
  _mode_: callable
method:
  _target_: sonoswitch.scripts.methods.dan.DeepAdversarialNetwork
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  discriminator:
    _target_: sonoswitch.scripts.networks.discriminator.Discriminator
    num_classes: "@num_classes"
  discriminator_optimizer:
    _target_: torch.optim.Adam
    _mode_: callable
    lr: 1.0e-4
    betas: [0.9, 0.99]
    fused: true
  adversarial_weight: 0.1
method_handlers: {}
augmentations:
  labeled: "@policies#basic"
  unlabeled: "@policies#basic"

# Cross pseudo supervision (Chen et al., CVPR 2021).
recipe: cps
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
  _target_: sonoswitch.scripts.methods.cps.CrossPseudoSupervision
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  peer: "%network_def"
  peer_weight: 0.1
method_handlers: {}
augmentations:
  labeled: "@policies#basic"
  unlabeled: "@policies#basic"

# The outlines alone, under Switch's protocol and with its augmentations.
recipe: supervised-unet
image_size: [256, 256]
steps: 30000
cpu_minutes: null
amp: false
labeled_batch: 16
unlabeled_batch: 0
learning_rate: 0.05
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
  _target_: sonoswitch.scripts.ops.schedules.cosine_decay
  _mode_: callable
method:
  _target_: sonoswitch.scripts.methods.supervised.Supervised
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
method_handlers: {}
augmentations:
  labeled: "@policies#weak_or_strong"
  unlabeled: null

# The settings that most comparison methods share, as in the 3D-ViT paper.
extends: [networks/unet.yaml]

image_size: [256, 256]
steps: 30000
labeled_batch: 12
unlabeled_batch: 12
learning_rate: 0.01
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
augmentations:
  labeled: "@policies#basic"
  unlabeled: "@policies#basic"

# DINOv2-small under a convolutional decoder.
network_def:
  _target_: sonoswitch.api.DinoSegmenter
  num_classes: "@num_classes"
  width: 384
  heads: 6
  depth: 12
  frozen_blocks: 4
  screen_blocks: 4
  encoder_rate: 0.05
  layer_decay: 0.85
initial_weights:
  _target_: sonoswitch.scripts.networks.pretrained.PretrainedDinov2
  repository: facebook/dinov2-small
  revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
  folder: "@weights_dir"

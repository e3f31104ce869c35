# DINOv2-base under a convolutional decoder: about four times the work, for GPU nodes.
network_def:
  _target_: sonoswitch.api.DinoSegmenter
  num_classes: "@num_classes"
  width: 768
  heads: 12
  depth: 12
  frozen_blocks: 4
  encoder_rate: 0.05
  layer_decay: 0.85
initial_weights:
  _target_: sonoswitch.scripts.networks.pretrained.PretrainedDinov2
  repository: facebook/dinov2-base
  revision: f9e44c814b77203eaa57a6bdbbd535f21ede1415
  folder: "@weights_dir"

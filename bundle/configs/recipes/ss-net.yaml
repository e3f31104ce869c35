# SS-Net (Wu et al., MICCAI 2022).
recipe: ss-net
extends: [protocols/constant-rate.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.ss_net.SmoothAndSeparate
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  num_classes: "@num_classes"
  separation_weight: 0.1

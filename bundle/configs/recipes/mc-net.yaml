# Mutual consistency (Wu et al., MICCAI 2021).
recipe: mc-net
extends: [protocols/constant-rate.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.mc_net.MutualConsistency
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  decoders: 2

# The 1.8M-parameter U-Net of the Switch paper.
network_def:
  _target_: sonoswitch.api.UNet
  num_classes: "@num_classes"
initial_weights: null

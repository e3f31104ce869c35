# Swin-UNet, from Swin-T's ImageNet weights, at the size that fills its windows.
image_size: [224, 224]
network_def:
  _target_: sonoswitch.api.SwinUNet
  num_classes: "@num_classes"
initial_weights:
  _target_: sonoswitch.scripts.networks.pretrained.PretrainedSwin
  repository: microsoft/swin-tiny-patch4-window7-224
  revision: d00d478bfaf1f417d34a1186673ad4b4be264c51
  folder: "@weights_dir"

# 3D-ViT's ablation with a Swin-UNet and a U-Net.
recipe: 3d-vit
peer_def: {_target_: sonoswitch.api.UNet, num_classes: "@num_classes"}
peer_start: null
method#peer: "@peer_def"

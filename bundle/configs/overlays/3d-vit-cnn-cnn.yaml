# 3D-ViT's ablation with two U-Nets.
recipe: 3d-vit
network: unet

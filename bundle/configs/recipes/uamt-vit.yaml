# UAMTViT (Wang et al., MIUA 2022): UA-MT on Swin-UNet.
recipe: uamt-vit
extends: [recipes/ua-mt.yaml, networks/swin-unet.yaml]

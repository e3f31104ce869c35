# 3D-ViT's ablation with only the contrast on outlined images.
recipe: 3d-vit
method#unlabeled_weight: 0

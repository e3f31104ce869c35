# 3D-ViT's ablation with only the contrast on unlabelled images.
recipe: 3d-vit
method#labeled_weight: 0

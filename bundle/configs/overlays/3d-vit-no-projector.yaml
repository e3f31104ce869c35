# 3D-ViT's ablation with no contrast.
recipe: 3d-vit
method#labeled_weight: 0
method#unlabeled_weight: 0

# Switch under its paper's protocol (Qu et al., IEEE TNNLS 2026).
# Its ids stand in train.yaml, where MONAI's own tools and overlays can reach them.
recipe: switch-unet

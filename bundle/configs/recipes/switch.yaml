# Switch's teacher and FDS on a pretrained encoder.
# Its ids stand in train.yaml, where MONAI's own tools and overlays can reach them.
recipe: switch

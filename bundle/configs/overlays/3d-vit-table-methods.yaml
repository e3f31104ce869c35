# For `compare`: the layout of the 3D-ViT paper's comparison, on ACDC.
recipes:
  - unet
  - swin-unet
  - dan
  - advent
  - ict
  - mean-teacher
  - ua-mt
  - dcn
  - cps
  - tvl
  - uamt-vit
  - caa-vit
  - cess-vit
  - cross-teaching
  - fixmatch
  - 3d-vit
labeled_ratios: [0.015, 0.043, 0.1, 0.2, 0.3, 0.5]  # 1, 3, 7, 14, 21 and 35 of its 70 training patients
empty_frames: background
variants:  # The outlines alone, under the common settings
  unet: &labels-only
    recipe: supervised-unet
    labeled_batch: 24
    learning_rate: 0.01
    schedule: {_target_: sonoswitch.scripts.ops.schedules.polynomial_decay, _mode_: callable}
    augmentations#labeled: "@policies#basic"
  swin-unet: {<<: *labels-only, network: swin-unet}

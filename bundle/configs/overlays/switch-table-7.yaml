# For `compare`: the layout of Switch's Table VII, on the augmentations.
recipes: variants
labeled_ratios: [0.05]
shared: {recipe: switch-unet}
variants:
  neither: {augmentations: {labeled: null, unlabeled: null}}
  weak: {augmentations#labeled: "@policies#weak"}
  strong: {augmentations: {labeled: "@policies#strong", unlabeled: null}}
  both: {}

# For `compare`: the layout of Switch's Table VIII, on the loss weights.
recipes: variants
labeled_ratios: [0.05]
shared: {recipe: switch-unet}
variants:
  both 0.1: {}
  contrast 0: {method#contrast_weight: 0}
  contrast 0.05: {method#contrast_weight: 0.05}
  contrast 0.2: {method#contrast_weight: 0.2}
  contrast 0.5: {method#contrast_weight: 0.5}
  consistency 0: {method#consistency_weight: 0}
  consistency 0.05: {method#consistency_weight: 0.05}
  consistency 0.2: {method#consistency_weight: 0.2}
  consistency 0.5: {method#consistency_weight: 0.5}

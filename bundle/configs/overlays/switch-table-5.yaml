# For `compare`: the layout of Switch's Table V, on the parts of the method.
recipes: variants
labeled_ratios: [0.05]
shared: {recipe: switch-unet}
variants:
  a labels only: {recipe: supervised-unet, augmentations: {labeled: null, unlabeled: null}}
  b MSS: {method_handlers#fds: null, augmentations: {labeled: null, unlabeled: null}}
  c MSS FDS contrast: {method#consistency_weight: 0, augmentations: {labeled: null, unlabeled: null}}
  d no augmentation: {augmentations: {labeled: null, unlabeled: null}}
  e MSS augmentation: {method_handlers#fds: null}
  f no consistency: {method#consistency_weight: 0}
  g no contrast: {method#contrast_weight: 0}
  h whole: {}

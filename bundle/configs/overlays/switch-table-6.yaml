# For `compare`: the layout of Switch's Table VI, on the numbers of patches.
recipes: variants
labeled_ratios: [0.05]
shared: {recipe: switch-unet}
variants:
  1 coarse 2 fine: {method_handlers#mss#coarse_patches: 1, method_handlers#mss#fine_patches: 2}
  1 coarse 4 fine: {method_handlers#mss#coarse_patches: 1, method_handlers#mss#fine_patches: 4}
  2 coarse 2 fine: {method_handlers#mss#coarse_patches: 2, method_handlers#mss#fine_patches: 2}
  2 coarse 4 fine: {method_handlers#mss#coarse_patches: 2, method_handlers#mss#fine_patches: 4}
  3 coarse 2 fine: {method_handlers#mss#coarse_patches: 3, method_handlers#mss#fine_patches: 2}
  3 coarse 4 fine: {method_handlers#mss#coarse_patches: 3, method_handlers#mss#fine_patches: 4}

# For `compare`: the layout of Switch's Table IX.
recipes: [supervised-unet, bcp, abd, beta-fft, switch-unet]
labeled_ratios: [0.01]
variants:
  supervised-unet: {recipe: supervised-unet, labeled_batch: 16}
shared:  # The paper's protocol
  labeled_batch: 8
  unlabeled_batch: 8
  learning_rate: 0.05
  schedule: {_target_: sonoswitch.scripts.ops.schedules.cosine_decay, _mode_: callable}

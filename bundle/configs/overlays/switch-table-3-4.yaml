# For `compare`: the layout of Switch's Tables III and IV, one data set at a time.
recipes: [supervised-unet, mean-teacher, ua-mt, cct, mc-net, ss-net, bcp, abd, beta-fft, switch-unet]
labeled_ratios: [0.05, 0.1, 0.2, 0.35, 0.5]
seeds: [0, 1, 2]
variants:
  supervised-unet: {recipe: supervised-unet, labeled_batch: 16}
  mc-net: {recipe: mc-net, method#decoders: 4}
shared:  # The paper's protocol
  labeled_batch: 8
  unlabeled_batch: 8
  learning_rate: 0.05
  schedule: {_target_: sonoswitch.scripts.ops.schedules.cosine_decay, _mode_: callable}

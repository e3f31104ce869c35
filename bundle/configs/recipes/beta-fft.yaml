# Beta-FFT (Hu et al., CVPR 2025).
recipe: beta-fft
extends: [recipes/abd.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.beta_fft.BetaFFT
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  pretraining_share: 0.25
  pseudo_weight: 0.5
  peer: "%network_def"

# CAAViT (Wang et al., BMVC 2022): ICT and DAN on Swin-UNet.
recipe: caa-vit
extends: [protocols/common.yaml, protocols/standard-teacher.yaml, networks/swin-unet.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.caa_vit.AdversarialInterpolation
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  adversarial_weight: 0.5
  beta: 0.2
  discriminator:
    _target_: sonoswitch.scripts.networks.discriminator.Discriminator
    num_classes: "@num_classes"
  discriminator_optimizer:
    _target_: torch.optim.Adam
    _mode_: callable
    lr: 1.0e-4
    betas: [0.9, 0.99]
    fused: true

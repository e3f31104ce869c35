# Mean teacher (Tarvainen and Valpola, NeurIPS 2017).
recipe: mean-teacher
extends: [protocols/common.yaml, protocols/standard-teacher.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.mean_teacher.MeanTeacher
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1

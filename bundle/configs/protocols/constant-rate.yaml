# The common settings, with a learning rate that does not fall.
extends: [protocols/common.yaml]

schedule:
  _target_: sonoswitch.scripts.ops.schedules.constant
  _mode_: callable

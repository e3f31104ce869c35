# How version 1 differs from train.yaml.
extends: [networks/dinov2-small.yaml]
recipe: switch
recipe_version: 1
steps: 10000
cpu_minutes: 30
inferer:
  _target_: sonoswitch.api.SecondLookInferer

# Write a model as ONNX and TorchScript. docs/reference.md describes the options.
export:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: export

bundle_root: .
output_dir: null
tracking_uri: null
model_name: null
model: null
install: false

# The images on which each file is checked against the original.
dataset_dir: null
phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 5, outlined: 0, seed: 2}

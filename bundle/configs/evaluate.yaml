# Score a model against a folder's outlines. docs/reference.md describes the options.
evaluation:
  _target_: sonoswitch.scripts.workflows.stock.run
  workflow: evaluation

bundle_root: .
dataset_dir: null
output_dir: null
device: {_target_: sonoswitch.scripts.hardware.choose_device}
seed: 0
tracking_uri: null
model_name: null
model: null
split: all

# The chosen model's parts replace these, before any overlay.
network_def: {}
preprocessing: {transforms: []}
inferer: {}
postprocessing: {transforms: []}

phantoms: {_target_: sonoswitch.scripts.data.phantoms.Phantoms, count: 24, outlined: 24, seed: 2}
dataset:
  _target_: sonoswitch.scripts.data.folder.open_folder
  dataset_dir: "@dataset_dir"
  phantoms: "@phantoms"
predictor:
  _target_: sonoswitch.scripts.inference.predictor.Predictor
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  device: "@device"

# Score a model against a folder's outlines. docs/reference.md describes the options.
evaluation:
  _target_: sonoswitch.scripts.workflows.stock.run
  workflow: evaluation

bundle_root: .
dataset_dir: null
output_dir: null
cache_dir: null
device: {_target_: sonoswitch.scripts.hardware.choose_device}
seed: 0
tracking_uri: null
model_name: null
model: null
pred_dir: null
split: all
labels_dir: null
mask_suffix: _mask
manifest: null
patient_pattern: null
classes: null
empty_frames: unlabeled
contours: null

# The chosen model's parts replace these, before any overlay.
network_def: {}
preprocessing: {transforms: []}
inferer: {}
postprocessing: {transforms: []}

phantoms: {_target_: sonoswitch.scripts.data.phantoms.Phantoms, count: 24, outlined: 24, seed: 2}
dataset:
  _target_: sonoswitch.scripts.data.discovery.open_folder
  dataset_dir: "@dataset_dir"
  phantoms: "@phantoms"
  labels_dir: "@labels_dir"
  mask_suffix: "@mask_suffix"
  manifest: "@manifest"
  empty_frames: "@empty_frames"
inspection:
  _target_: sonoswitch.scripts.data.inspection.Inspection
  folder: "@dataset"
  patient_pattern: "@patient_pattern"
  cache_dir: "@cache_dir"
model_legend: null  # Set from the chosen model.
rules:
  _target_: sonoswitch.scripts.data.cases.OutlineRules
  legend: {_target_: sonoswitch.scripts.data.legend.parse_classes, text: "@classes", otherwise: "@model_legend"}
  empty_frames: "@empty_frames"
  contours: "@contours"
predictor:
  _target_: sonoswitch.scripts.inference.predictor.Predictor
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  device: "@device"

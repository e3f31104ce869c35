# Pick the images to outline next. docs/reference.md describes the options.
suggest:
  _target_: sonoswitch.scripts.workflows.stock.run
  workflow: suggest

bundle_root: .
dataset_dir: null
output_dir: null
cache_dir: null
device: {_target_: sonoswitch.scripts.hardware.choose_device}
seed: 0
tracking_uri: null
model_name: null
model: null
weights_dir: null
count: 25
labels_dir: null
mask_suffix: _mask
manifest: null
patient_pattern: null
classes: null
empty_frames: unlabeled
contours: null
holdout: 0.2
labeled_ratio: null

phantoms: {_target_: sonoswitch.scripts.data.phantoms.Phantoms, count: 60, outlined: 0, seed: 2}
folder:
  _target_: sonoswitch.scripts.data.discovery.open_folder
  dataset_dir: "@dataset_dir"
  phantoms: "@phantoms"
  labels_dir: "@labels_dir"
  mask_suffix: "@mask_suffix"
  manifest: "@manifest"
  empty_frames: "@empty_frames"
model_legend: null  # Set from the chosen model.
history: null  # Set from the earlier runs on this folder.
checked:
  _target_: sonoswitch.scripts.data.check.check_folder
  inspection:
    _target_: sonoswitch.scripts.data.inspection.Inspection
    folder: "@folder"
    patient_pattern: "@patient_pattern"
    cache_dir: "@cache_dir"
  rules:
    _target_: sonoswitch.scripts.data.cases.OutlineRules
    legend: {_target_: sonoswitch.scripts.data.legend.parse_classes, text: "@classes", otherwise: "@model_legend"}
    empty_frames: "@empty_frames"
    contours: "@contours"
  seed: "@seed"
  holdout: "@holdout"
  labeled_ratio: "@labeled_ratio"
  history: "@history"

# Without a model, the pretrained encoder describes the images. A model's own parts replace these.
initial_weights:
  _target_: sonoswitch.scripts.networks.pretrained.PretrainedDinov2
  repository: facebook/dinov2-small
  revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
  folder: "@weights_dir"
network_def:
  _target_: sonoswitch.api.DinoSegmenter
  num_classes: 2
preprocessing:
  _target_: Compose
  transforms:
    - _target_: sonoswitch.api.ReadGreyImaged
      keys: image
    - _target_: sonoswitch.api.CropScanAread
      keys: [image, label]
      allow_missing_keys: true
    - _target_: Resized
      keys: [image, label]
      spatial_size: [224, 224]
      mode: [bilinear, nearest-exact]
      anti_aliasing: [true, false]
      allow_missing_keys: true
inferer:
  _target_: SimpleInferer
postprocessing:
  _target_: Compose
  transforms:
    - _target_: sonoswitch.api.ToSourceGridd
      keys: pred
      preprocessing: "@preprocessing"
    - _target_: sonoswitch.api.SureRegionsd
      keys: pred
predictor:
  _target_: sonoswitch.scripts.inference.predictor.Predictor
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  device: "@device"

# Segment what is new in a folder. docs/reference.md describes the options.
inference:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: inference

bundle_root: .
dataset_dir: null
output_dir: null
device: {_target_: sonoswitch.scripts.hardware.choose_device}
tracking_uri: null
model_name: null
model: null
redo: false
dicom: true
batch_size: null
amp: false
frame_by_frame: false
settle_seconds: 2
labels_dir: null
mask_suffix: _mask
manifest: null

# The parts of a two-class model of the default recipe. The chosen model's own replace them, before any overlay.
network_def:
  _target_: sonoswitch.api.DinoSegmenter
  num_classes: 2
  screen_blocks: 4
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
      min_confidence: 0.85

phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 12, outlined: 0, seed: 2}
dataset:
  _target_: sonoswitch.scripts.dataset.discovery.open_folder
  dataset_dir: "@dataset_dir"
  phantoms: "@phantoms"
  labels_dir: "@labels_dir"
  mask_suffix: "@mask_suffix"
  manifest: "@manifest"
  may_be_empty: true
evaluator:
  _target_: sonoswitch.scripts.results.segmenter.FolderSegmenter
  folder: "@dataset"
  redo: "@redo"
  settle_seconds: "@settle_seconds"

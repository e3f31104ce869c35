# Read every file in a folder and list all its problems. docs/reference.md describes the options.
check:
  _target_: sonoswitch.scripts.workflows.stock.run
  workflow: check

bundle_root: .
dataset_dir: null
output_dir: null
cache_dir: null
seed: 0
labels_dir: null
mask_suffix: _mask
manifest: null
patient_pattern: null
classes: null
empty_frames: unlabeled
contours: null
holdout: 0.2
labeled_ratio: null

phantoms: {_target_: sonoswitch.scripts.data.phantoms.Phantoms, count: 24, outlined: 20, seed: 1}
folder:
  _target_: sonoswitch.scripts.data.discovery.open_folder
  dataset_dir: "@dataset_dir"
  phantoms: "@phantoms"
  labels_dir: "@labels_dir"
  mask_suffix: "@mask_suffix"
  manifest: "@manifest"
  empty_frames: "@empty_frames"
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
    legend: {_target_: sonoswitch.scripts.data.legend.parse_classes, text: "@classes"}
    empty_frames: "@empty_frames"
    contours: "@contours"
  seed: "@seed"
  holdout: "@holdout"
  labeled_ratio: "@labeled_ratio"
  history: "@history"

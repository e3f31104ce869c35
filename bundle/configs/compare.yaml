# Train recipes at label ratios, over seeds or folds, on one split. docs/reference.md describes the options.
compare:
  _target_: sonoswitch.scripts.workflows.stock.run
  workflow: compare

bundle_root: .
dataset_dir: null
output_dir: null
cache_dir: null
device: null
seed: 0
tracking_uri: null
model_name: null

recipes: [supervised, switch]  # `variants` means all of those.
variants: {}  # Further recipes by name, each a `recipe` and any other ids of its training.
shared: {}  # Ids of training, for every recipe.
labeled_ratios: null
seeds: null
folds: null
external_dir: null

# Options of training. Those that are given go to every run.
network: null
weights_dir: null
max_iters: null
minutes: null
crop: null
image_size: null
learning_rate: null
labeled_batch: null
unlabeled_batch: null
amp: null
compile: null
cuda_graph: null
labels_dir: null
mask_suffix: _mask
manifest: null
patient_pattern: null
classes: null
empty_frames: unlabeled
contours: null
holdout: 0.2

phantoms: {_target_: sonoswitch.scripts.data.phantoms.Phantoms, count: 160, outlined: 50, seed: 1}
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
  history: "@history"
split: {_target_: sonoswitch.scripts.data.check.trainable_split, checked: "@checked"}
external:
  _target_: sonoswitch.scripts.data.inspection.Inspection
  cache_dir: "@cache_dir"
  folder:
    _target_: sonoswitch.scripts.data.discovery.open_folder
    dataset_dir: "@external_dir"
    mask_suffix: "@mask_suffix"
    empty_frames: "@empty_frames"

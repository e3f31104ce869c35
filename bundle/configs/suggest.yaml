# Pick the images to outline next. docs/reference.md describes the options.
suggest:
  _target_: sonoswitch.scripts.commands.monai_entry.run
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

phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 60, outlined: 0, seed: 2}

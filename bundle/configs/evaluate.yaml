# Score a model against a folder's outlines. docs/reference.md describes the options.
evaluation:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: evaluation

bundle_root: .
dataset_dir: null
output_dir: null
cache_dir: null
device: {_target_: sonoswitch.scripts.hardware.choose_device}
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

phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 24, outlined: 24, seed: 2}

# Read every file in a folder and list all its problems. docs/reference.md describes the options.
check:
  _target_: sonoswitch.scripts.commands.monai_entry.run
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

phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 24, outlined: 20, seed: 1}

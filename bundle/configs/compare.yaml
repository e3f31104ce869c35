# Train recipes at label ratios, over seeds or folds, on one split. docs/reference.md describes the options.
compare:
  _target_: sonoswitch.scripts.commands.monai_entry.run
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
compile: false
cuda_graph: false
labels_dir: null
mask_suffix: _mask
manifest: null
patient_pattern: null
classes: null
empty_frames: unlabeled
contours: null
holdout: 0.2

phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 160, outlined: 50, seed: 1}

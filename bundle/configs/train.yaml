# Train a segmenter on a folder, score it and register it. docs/reference.md describes the options.
training:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: training

bundle_root: .
dataset_dir: null
output_dir: null
cache_dir: null
device: {_target_: sonoswitch.scripts.hardware.choose_device}
seed: 0
tracking_uri: null
model_name: null
recipe: null
extends: null  # In a recipe: the files in configs/ that it starts from.
network: null
init_model: null
weights_dir: null
max_iters: null
minutes: null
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
labeled_ratio: null
folds: null
crop: {_target_: sonoswitch.scripts.training.outline_statistics.crop_spares_outlines, split: "@split"}
val_interval: 200
val_min_cases: 10
checkpoint_seconds: 60
num_classes: "$@train#dataset.num_classes"
has_normals: {_target_: sonoswitch.scripts.training.outline_statistics.has_empty_outline, labels: "$@train#dataset.labels"}

# The default recipe, `switch`. A file in recipes/ replaces these ids.
recipe_version: 2  # Raise it when the recipe comes to train otherwise, and keep the old in version-N/.
image_size: [224, 224]
steps: 2400
cpu_minutes: null
amp:
  _target_: sonoswitch.scripts.hardware.has_fast_bfloat16
  device: "@device"
labeled_batch: 4
unlabeled_batch: 4
learning_rate: 1.0e-3
network_def:
  _target_: sonoswitch.api.DinoSegmenter
  num_classes: "@num_classes"
  width: 384
  heads: 6
  depth: 12
  frozen_blocks: 4
  screen_blocks: 4
  encoder_rate: 0.05
  layer_decay: 0.85
initial_weights:
  _target_: sonoswitch.scripts.networks.pretrained.PretrainedDinov2
  repository: facebook/dinov2-small
  revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
  folder: "@weights_dir"
optimizer:
  _target_: torch.optim.AdamW
  _mode_: callable
  lr: "@learning_rate"
  weight_decay: 0.01
  fused: true
schedule:
  _target_: sonoswitch.scripts.ops.schedules.warm_cosine
  _mode_: callable
method:
  _target_: sonoswitch.scripts.training.methods.lean_switch.LeanSwitch
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  max_grad_norm: 1.0
  pretraining_share: 0.3
  patch_share: 0.5
method_handlers:
  pseudo_labels:
    _target_: sonoswitch.scripts.training.handlers.pseudo_labels.PseudoLabelHandler
    largest_region:
      _target_: sonoswitch.scripts.training.outline_statistics.one_region_is_the_rule
      labels: "$@train#dataset.labels"
    allow_empty: "@has_normals"
    threshold: 0.4
    zooms: [0.875, 1, 1.125, 1.25]
  strong_view:
    _target_: sonoswitch.scripts.training.handlers.strong_view.StrongViewHandler
    augmentation: "@policies#probe_and_scanner"
  mss:
    _target_: sonoswitch.scripts.training.handlers.mss.MSSHandler
    probability: 0  # MSS lowers this recipe's Dice; see docs/results.md.
  fds:
    _target_: sonoswitch.scripts.training.handlers.fds.FDSHandler
    ratio: 0.0175
  ema:
    _target_: sonoswitch.scripts.training.handlers.ema.EMAHandler
    decay: 0.99
    warm_up: 8
    buffers: true
    each_stage: false
augmentations:
  labeled: "@policies#probe"
  unlabeled: "@policies#mirror"
inferer:
  _target_: SimpleInferer
min_confidence: 0.85

# Augmentation policies for recipes to choose from.
policies:
  mirror:
    _target_: sonoswitch.scripts.transforms.policies.OneOf
    operations:
      - _target_: sonoswitch.scripts.transforms.policies.Identity
      - {_target_: sonoswitch.scripts.transforms.geometry.Flip, direction: horizontal}
  probe:  # The same lesion under another hand
    _target_: sonoswitch.scripts.transforms.policies.Chain
    operations:
      - "@policies#mirror"
      - _target_: sonoswitch.scripts.transforms.geometry.Reframe
      - {_target_: sonoswitch.scripts.transforms.intensity.Gamma, between: [0.7, 1.4]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Brightness, between: [0.8, 1.2]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Noise, between: [0, 0.03]}
  probe_and_scanner:  # ...and with other gain by depth, sharpness and speckle
    _target_: sonoswitch.scripts.transforms.policies.Chain
    operations:
      - "@policies#probe"
      - {_target_: sonoswitch.scripts.transforms.intensity.GainField, cells: [4, 3], between: [0, 0.3]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Sharpness, between: [0, 2]}
      - {_target_: sonoswitch.scripts.transforms.intensity.GainField, cells: [112, 70], between: [0, 0.2]}
  weak:  # Switch, Table I
    _target_: sonoswitch.scripts.transforms.policies.SomeOf
    operations:
      - _target_: sonoswitch.scripts.transforms.policies.Identity
      - {_target_: sonoswitch.scripts.transforms.geometry.ResizeAndCrop, scale: [0.8, 1.2]}
      - {_target_: sonoswitch.scripts.transforms.geometry.Flip, direction: horizontal}
      - {_target_: sonoswitch.scripts.transforms.geometry.Flip, direction: vertical}
  strong:  # Switch, Table I
    _target_: sonoswitch.scripts.transforms.policies.SomeOf
    operations:
      - _target_: sonoswitch.scripts.transforms.policies.Identity
      - _target_: sonoswitch.scripts.transforms.intensity.AutoContrast
      - {_target_: sonoswitch.scripts.transforms.intensity.GaussianBlur, between: [0.75, 1.25]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Contrast, between: [0.75, 1.25]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Brightness, between: [0.75, 1.25]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Sharpness, between: [0.75, 1.25]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Posterize, between: [4, 9]}
      - {_target_: sonoswitch.scripts.transforms.intensity.Solarize, between: [1, 256]}
  weak_or_strong:
    _target_: sonoswitch.scripts.transforms.policies.OneOf
    operations: ["@policies#weak", "@policies#strong"]
  box_and_jitter:  # The strong view of ABD and beta-FFT
    _target_: sonoswitch.scripts.transforms.policies.Chain
    operations:
      - _target_: sonoswitch.scripts.transforms.policies.OneOf
        operations:
          - _target_: sonoswitch.scripts.transforms.policies.Identity
          - _target_: sonoswitch.scripts.transforms.boxes.NoiseBox
      - {_target_: sonoswitch.scripts.transforms.intensity.Jitter, between: [0.2, 1.8]}
  jitter_blur_and_cutmix:  # The strong view of FixMatch and UniMatch V2
    _target_: sonoswitch.scripts.transforms.policies.Chain
    operations:
      - _target_: sonoswitch.scripts.transforms.policies.OneOf
        operations:
          - _target_: sonoswitch.scripts.transforms.policies.Identity
          - {_target_: sonoswitch.scripts.transforms.intensity.Jitter, between: [0.5, 1.5]}
        weights: [1, 4]
      - _target_: sonoswitch.scripts.transforms.policies.OneOf
        operations:
          - _target_: sonoswitch.scripts.transforms.policies.Identity
          - {_target_: sonoswitch.scripts.transforms.intensity.GaussianBlur, between: [0.1, 2]}
      - _target_: sonoswitch.scripts.transforms.boxes.CutMix
  basic:  # The view that the comparison methods share
    _target_: sonoswitch.scripts.transforms.policies.OneOf
    operations:
      - _target_: sonoswitch.scripts.transforms.geometry.TurnAndFlip
      - {_target_: sonoswitch.scripts.transforms.geometry.Rotate, limit: 20}
      - _target_: sonoswitch.scripts.transforms.policies.Identity
    weights: [2, 1, 1]

# These two, network_def and inferer are stored in the model.
preprocessing:
  _target_: Compose
  transforms:
    - _target_: sonoswitch.api.ReadGreyImaged
      keys: image
    - _target_: sonoswitch.api.CropScanAread
      _disabled_: "$not @crop"
      keys: [image, label]
      allow_missing_keys: true
    - _target_: Resized
      keys: [image, label]
      spatial_size: "@image_size"
      mode: [bilinear, nearest-exact]
      anti_aliasing: [true, false]
      allow_missing_keys: true
postprocessing:
  _target_: Compose
  transforms:
    - _target_: sonoswitch.api.ToSourceGridd
      keys: pred
      preprocessing: "@preprocessing"
    - _target_: sonoswitch.api.SureRegionsd
      keys: pred
      min_confidence: "@min_confidence"
      keep_best: "$not @has_normals"

# The wiring that all recipes share.
phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 160, outlined: 50, seed: 1}
dataset_options:
  _target_: sonoswitch.scripts.dataset.check.DatasetOptions
  dataset_dir: "@dataset_dir"
  phantoms: "@phantoms"
  cache_dir: "@cache_dir"
  labels_dir: "@labels_dir"
  mask_suffix: "@mask_suffix"
  manifest: "@manifest"
  patient_pattern: "@patient_pattern"
  classes: "@classes"
  empty_frames: "@empty_frames"
  contours: "@contours"
  seed: "@seed"
  holdout: "@holdout"
  labeled_ratio: "@labeled_ratio"
budget:
  _target_: sonoswitch.scripts.training.budget.Budget
  steps: "@steps"
  cpu_minutes: "@cpu_minutes"
  max_iters: "@max_iters"
  minutes: "@minutes"
  folds: "@folds"
predictor:
  _target_: sonoswitch.scripts.prediction.predictor.Predictor
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  device: "@device"
  threaded: true
# A run gives these three, and output_dir, once it knows its folder and its cases.
split: {_target_: sonoswitch.scripts.dataset.check.trainable_split, options: "@dataset_options"}
tracker: null
preprocessing_key: null
train:
  preprocessing: "@preprocessing"
  inferer: "@inferer"
  dataset:
    _target_: sonoswitch.scripts.training.training_set.TrainingSet
    split: "@split"
    transform: "@train#preprocessing"
    cache_dir: "@cache_dir"
    transform_key: "@preprocessing_key"
  batches:
    _target_: sonoswitch.scripts.training.batches.TwoStreamBatches
    dataset: "@train#dataset"
    labeled_size: "@labeled_batch"
    unlabeled_size: "@unlabeled_batch"
    augment_labeled: "@augmentations#labeled"
    augment_unlabeled: "@augmentations#unlabeled"
    seed: "@seed"
  handlers:
    - _target_: sonoswitch.scripts.training.handlers.validation.BestWeightsHandler
      predictor: "@predictor"
      samples: "$@train#dataset.validation"
      interval: "@val_interval"
      min_cases: "@val_min_cases"
    - _target_: sonoswitch.scripts.training.handlers.progress.ProgressHandler
    - _target_: sonoswitch.scripts.training.handlers.tracking.TrackingHandler
      tracker: "@tracker"
    - _target_: sonoswitch.scripts.training.handlers.checkpoint.CheckpointHandler
      folder: "@output_dir"
      interval_seconds: "@checkpoint_seconds"
  trainer:
    _target_: sonoswitch.scripts.training.trainer.MethodTrainer
    device: "@device"
    method: "@method"
    batches: "@train#batches"
    seed: "@seed"
    method_handlers: "@method_handlers"
    train_handlers: "@train#handlers"
    max_epochs: null
    amp: "@amp"
    compile: "@compile"
    cuda_graph: "@cuda_graph"

# Train a segmenter on a folder, score it and register it. docs/reference.md describes the options.
training:
  _target_: sonoswitch.scripts.workflows.stock.run
  workflow: training

bundle_root: .
dataset_dir: null
output_dir: null
device: null
seed: 0
tracking_uri: null
model_name: null
network: null
max_iters: null
minutes: null
labeled_ratio: null
amp: false
val_interval: 200
checkpoint_seconds: 60
num_classes: "$@train#dataset.num_classes"

# The default recipe: Switch under its paper's protocol. A file in recipes/ replaces these ids.
recipe: switch-unet
image_size: [256, 256]
steps: 40000
labeled_batch: 8
unlabeled_batch: 8
learning_rate: 0.05
network_def:
  _target_: sonoswitch.api.UNet
  num_classes: "@num_classes"
optimizer:
  _target_: torch.optim.SGD
  _mode_: callable
  lr: "@learning_rate"
  momentum: 0.9
  weight_decay: 1.0e-4
  fused: true
schedule:
  _target_: sonoswitch.scripts.ops.schedules.cosine_decay
  _mode_: callable
method:
  _target_: sonoswitch.scripts.methods.switch.Switch
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  projector:
    _target_: sonoswitch.scripts.networks.projector.Projector
    num_classes: "@num_classes"
  pretraining_share: 0.25
  pseudo_weight: 0.5
  contrast_weight: 0.1
  consistency_weight: 0.1
  temperature: 0.07
method_handlers:
  pseudo_labels:
    _target_: sonoswitch.scripts.handlers.pseudo_labels.PseudoLabelHandler
    largest_region: true
  mss:
    _target_: sonoswitch.scripts.handlers.mss.MSSHandler
    coarse_patches: 2
    coarse_side: 0.5
    fine_patches: 2
    fine_side: 0.125
  fds:
    _target_: sonoswitch.scripts.handlers.fds.FDSHandler
    ratio: 0.0175
  ema:
    _target_: sonoswitch.scripts.handlers.ema.EMAHandler
    decay: 0.99
augmentations:
  labeled: "@policies#weak_or_strong"
  unlabeled: "@policies#weak"

# Augmentation policies for recipes to choose from.
policies:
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
  basic:  # The view that the comparison methods share
    _target_: sonoswitch.scripts.transforms.policies.OneOf
    operations:
      - _target_: sonoswitch.scripts.transforms.geometry.TurnAndFlip
      - {_target_: sonoswitch.scripts.transforms.geometry.Rotate, limit: 20}
      - _target_: sonoswitch.scripts.transforms.policies.Identity
    weights: [2, 1, 1]

# These three and network_def are stored in the model.
preprocessing:
  _target_: Compose
  transforms:
    - _target_: sonoswitch.api.LoadImageAsGreyd
      keys: image
    - _target_: Resized
      keys: [image, label]
      spatial_size: "@image_size"
      mode: [bilinear, nearest-exact]
      anti_aliasing: [true, false]
      allow_missing_keys: true
inferer:
  _target_: SimpleInferer
postprocessing:
  _target_: Compose
  transforms:
    - _target_: Invertd
      keys: pred
      orig_keys: image
      transform: "@preprocessing"
      nearest_interp: false
    - _target_: AsDiscreted
      keys: pred
      argmax: true

# The wiring that all recipes share.
phantoms: {_target_: sonoswitch.scripts.data.phantoms.Phantoms, count: 160, outlined: 50, seed: 1}
folder:
  _target_: sonoswitch.scripts.data.folder.open_folder
  dataset_dir: "@dataset_dir"
  phantoms: "@phantoms"
split:
  _target_: sonoswitch.scripts.data.split.split_folder
  folder: "@folder"
  seed: "@seed"
  labeled_ratio: "@labeled_ratio"
budget:
  _target_: sonoswitch.scripts.engine.budget.Budget
  steps: "@steps"
  max_iters: "@max_iters"
  minutes: "@minutes"
predictor:
  _target_: sonoswitch.scripts.inference.predictor.Predictor
  preprocessing: "@preprocessing"
  network: "@network_def"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  device: "@device"
tracker: null  # Set once the run folder is known.
train:
  preprocessing: "@preprocessing"
  inferer: "@inferer"
  dataset:
    _target_: sonoswitch.scripts.data.training_set.TrainingSet
    split: "@split"
    transform: "@train#preprocessing"
  batches:
    _target_: sonoswitch.scripts.data.batches.TwoStreamBatches
    dataset: "@train#dataset"
    labeled_size: "@labeled_batch"
    unlabeled_size: "@unlabeled_batch"
    augment_labeled: "@augmentations#labeled"
    augment_unlabeled: "@augmentations#unlabeled"
    seed: "@seed"
  handlers:
    - _target_: sonoswitch.scripts.handlers.validation.BestWeightsHandler
      predictor: "@predictor"
      samples: "$@train#dataset.validation"
      interval: "@val_interval"
    - _target_: sonoswitch.scripts.handlers.progress.ProgressHandler
    - _target_: sonoswitch.scripts.handlers.tracking.TrackingHandler
      tracker: "@tracker"
    - _target_: sonoswitch.scripts.handlers.checkpoint.CheckpointHandler
      folder: "@output_dir"
      interval_seconds: "@checkpoint_seconds"
  trainer:
    _target_: sonoswitch.scripts.engine.trainer.MethodTrainer
    device: "@device"
    method: "@method"
    batches: "@train#batches"
    seed: "@seed"
    method_handlers: "@method_handlers"
    train_handlers: "@train#handlers"
    max_epochs: null
    amp: "@amp"

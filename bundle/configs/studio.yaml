# Serve the page for outlining, training and reviewing. docs/reference.md describes the options.
studio:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: studio

bundle_root: .
dataset_dir: null
results_dir: null
host: 127.0.0.1
port: null
tls_cert: null
tls_key: null
device: {_target_: sonoswitch.scripts.hardware.choose_device}
seed: 0
tracking_uri: null
model_name: null
model: null
weights_dir: null
cache_dir: null
labels_dir: null
mask_suffix: _mask
manifest: null
patient_pattern: null
classes: null
empty_frames: unlabeled
contours: null
holdout: 0.2
minutes: null
training_config: null  # The `--config_file` of the runs that the page starts.

phantoms: {_target_: sonoswitch.scripts.dataset.phantoms.Phantoms, count: 60, outlined: 0, seed: 1}

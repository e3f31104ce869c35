# Receive, segment and send as a DICOM node. docs/pacs.md describes the options.
listen:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: listen

bundle_root: .
output_dir: results
port: 11112
allow: null
host: 127.0.0.1
tls: false
max_object_mb: 1000
min_free_mb: 500
pacs: null
ae_title: SONOSWITCH
unreviewed: false
objects: [overlay, sr, seg]

# The chosen model's network and transforms join these, before any overlay.
device: {_target_: sonoswitch.scripts.hardware.choose_device}
tracking_uri: null
model_name: null
model: null
registry_seconds: 5  # How often to look for a new champion.
batch_size: null
amp: false

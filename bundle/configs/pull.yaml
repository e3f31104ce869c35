# Fetch ultrasound from a PACS. docs/pacs.md describes the options.
pull:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: pull

bundle_root: .
output_dir: scans
dates: null
description: null
limit: null
pacs: null
ae_title: SONOSWITCH
retry_seconds: 30
port: null
allow: null
host: 127.0.0.1
tls: false
max_object_mb: 1000
min_free_mb: 500

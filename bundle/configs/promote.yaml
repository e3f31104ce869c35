# Point the registry's alias `champion` at a version. docs/reference.md describes the options.
promote:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: promote

bundle_root: .
tracking_uri: null
model_name: null
model: null
force: false
reason: null

# Send approved results to a PACS. docs/pacs.md describes the options.
send:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: send

bundle_root: .
results_dir: results
pacs: null
ae_title: SONOSWITCH
unreviewed: false
objects: [overlay, sr, seg]
retry_seconds: 30

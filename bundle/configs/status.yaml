# Show how a results folder stands. docs/pacs.md describes the options.
status:
  _target_: sonoswitch.scripts.commands.monai_entry.run
  workflow: status

bundle_root: .
results_dir: results
accession: null
weekly: false

site_name: SonoSwitch
site_description: Train, validate and run ultrasound segmenters from a few outlines

theme:
  name: material
  font: false  # The pages load nothing from the internet.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}

nav:
  - Start:
      - About: index.md
      - installing.md
      - tutorial.md
  - Guides:
      - data.md
      - studio.md
      - training.md
      - validating.md
      - inference.md
      - pacs.md
      - models.md
      - deploying.md
  - Evidence:
      - methods.md
      - results.md
      - performance.md
  - Look up:
      - reference.md
      - api.md
      - glossary.md
      - architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

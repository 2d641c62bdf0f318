site_name: ptotransfer
site_description: Decision-focused transfer learning for PyTorch Lightning
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - Planner:
      - planner.md
      - tables.md
      - transfer.md
      - forecasting.md
      - backtest.md
  - Researcher:
      - training.md
      - problems.md
      - rank.md
      - method.md
      - study.md
  - Engineer:
      - lightning.md
      - callback.md
      - drift.md
  - Look up:
      - performance.md
      - limits.md
      - architecture.md
      - reference.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            members_order: source
            merge_init_into_class: true

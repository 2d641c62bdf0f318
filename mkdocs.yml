site_name: ptotransfer
site_description: Decision-focused transfer learning for PyTorch Lightning
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - Tutorials:
      - "Researcher: train and watch": training.md
      - "Engineer: add the callback": callback.md
      - "Planner: from a table to orders": planner.md
  - Tables:
      - tables.md
      - rank.md
      - transfer.md
      - backtest.md
  - Training:
      - data.md
      - models.md
      - pyepo.md
      - own-problem.md
      - study.md
  - How it works:
      - method.md
      - rules.md
      - transport.md
      - architecture.md
  - Evidence:
      - results.md
      - performance.md
      - limits.md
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

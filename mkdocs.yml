site_name: bartorch
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: "*.py"

theme:
  name: material
  font: false

nav:
  - index.md
  - regularizers.md
  - solvers.md
  - operators.md
  - arrays.md
  - jax.md
  - torch.md
  - gradients.md
  - plug-and-play.md
  - other-libraries.md
  - command-line.md
  - from-bart.md
  - performance.md
  - api.md
  - architecture.md

markdown_extensions:
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_root_toc_entry: true
            show_source: false

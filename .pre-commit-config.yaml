# The hooks run the versions that pyproject.toml pins, through make, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: format
        name: format Python and C++
        entry: make format
        language: system
        types_or: [python, c++, c]
        pass_filenames: false
      - id: lint
        name: lint, layers and types
        entry: make lint
        language: system
        pass_filenames: false
        stages: [pre-push]

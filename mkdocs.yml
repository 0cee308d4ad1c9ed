# The manual as a site. scripts/docs builds it.
site_name: Skiff
site_dir: build/site
use_directory_urls: false  # so that it can be read from a folder
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/
watch: [CHANGELOG.md, include, python/skiff]
hooks: [scripts/site/hooks.py]

theme:
  name: material
  font: false  # the default fonts come from another site
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false  # read the sources, so that the site needs no build
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - index.md
      - Installation: installation.md
      - Your first model: tutorial.md
      - troubleshooting.md
      - Changelog: changelog.md
  - Guides:
      - By task:
          - models.md
          - vision.md
          - picture-files.md
          - ocr.md
          - detection.md
          - language.md
          - decoder.md
          - custom-operators.md
          - quantize.md
          - checking.md
          - deployment.md
          - paddle-lite.md
      - By language:
          - Python and C++: api.md
          - C: c-api.md
          - Java: java.md
      - By platform:
          - The Linux wheel: wheel.md
          - android.md
          - windows.md
          - apple.md
      - By device:
          - Choosing a device: devices.md
          - CPU: cpu.md
          - GPU, with OpenCL: opencl.md
          - Phones' GPUs: phones.md
          - FPGA: fpga.md
  - Reference:
      - Interfaces:
          - Command line: command-line.md
          - options.md
          - Python: reference-python.md
          - C and C++: reference-cpp.md
      - Models:
          - operators.md
          - onnx.md
          - paddle.md
          - tflite.md
          - native-format.md
          - int8.md
          - weights.md
      - Limits: limits.md
      - performance.md
  - Internals:
      - architecture.md
      - contributing.md
      - adding-an-operator.md
      - fpga-hardware.md

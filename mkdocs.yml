site_name: sptlab
site_description: Learn from single-particle trajectories
site_dir: build/site
exclude_docs: "*.py"

theme:
  name: material
  font: false # the site loads nothing from other servers
  features: [content.code.copy, navigation.indexes, navigation.footer]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            force_inspection: true # each method's options join its docstring on import
            heading_level: 3
            members: false
            show_bases: false
            show_root_heading: true
            show_signature: false
            show_source: false

nav:
  - Start: index.md
  - Tutorials:
      - Two conditions: tutorials/two_conditions.md
      - A sweep in W&B: tutorials/sweep.md
      - Your own network (notebook): tutorials/own_network.ipynb
  - Methods:
      - methods/README.md
      - msd: methods/msd.md
      - hurst: methods/hurst.md
      - anomalous: methods/anomalous.md
      - local: methods/local.md
      - changepoint: methods/changepoint.md
      - segment: methods/segment.md
      - populations: methods/populations.md
      - fingerprint: methods/fingerprint.md
      - calibrate: methods/calibrate.md
  - Every analysis:
      - Input: input.md
      - The screen: screen.md
      - Conditions: conditions.md
      - Output: output.md
      - Python: python.md
  - Training:
      - Training: training.md
      - Experiments: experiments.md
      - Sweeps: sweeps.md
      - Extending: extending.md
  - Reference:
      - reading.md
      - results.md
      - api.md
  - Theory:
      - theory/README.md
      - The screen: theory/screen.md
      - The camera: theory/camera.md
      - msd: theory/msd.md
      - hurst: theory/hurst.md
      - anomalous: theory/anomalous.md
      - local: theory/local.md
      - changepoint: theory/changepoint.md
      - segment: theory/segment.md
      - populations: theory/populations.md
      - fingerprint: theory/fingerprint.md
      - calibrate: theory/calibrate.md
      - theory/references.md
  - validation.md
  - performance.md
  - reproduction.md
  - architecture.md

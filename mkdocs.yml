site_name: monai-ccv
site_description: Outline medical scans from a few examples, and learn which results to check.
theme:
  name: readthedocs
  highlightjs: false  # it would come from a CDN, and many hospital machines have no network
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: index.md
  - Guides:
      - Outline scans: segment.md
      - Score against known masks: evaluate.md
      - Train UniMed: unimed.md
      - 3D Slicer: slicer.md
      - OHIF with Orthanc: ohif.md
      - Your own pipeline: pipeline.md
      - Your own model: own-model.md
  - Reference:
      - Commands and outputs: reference.md
      - Files: files.md
      - The server: serve.md
  - How it works:
      - Method: method.md
      - Figures: figures.md
      - The CCV paper: paper.md
      - The paper's tables: paper-results.md
      - Architecture: architecture.md

site_name: monai-ccv
site_description: Outline medical scans from a few examples, and learn which results to check.
theme:
  name: readthedocs
  highlightjs: false  # it would come from a CDN, and many hospital machines have no network
validation:
  anchors: warn
nav:
  - Start: index.md
  - Outline scans: segment.md
  - Files: files.md
  - Reference: reference.md

# The same training as `monai-ccv unimed train`. Set any id below with --ID VALUE.
imports:
  - $import os
  - $from monai_ccv.cli.exits import explain_uncaught_errors
  - $from monai_ccv.devices import choose_device
  - $from monai_ccv.unimed import Recipe

bundle_root: .
dataset_dir: labelled  # a folder, or a list of them
unlabelled_dir: []
validation_dir: []
output_dir: $@bundle_root + '/models'
start_from: null
weights: null
sparse: false
device: $choose_device('auto')

recipe_name: null  # or a file; by default "paper" on a GPU and "cpu" elsewhere
minutes: null
steps: null
batch: null
recipe: >-
  $Recipe.for_device(choose_device(@device).type, @recipe_name).changed(
  minutes=@minutes, steps=@steps, batch=@batch)

# MONAI handlers, for the engine that `trainer` builds once it has read the data.
handlers: []

trainer:
  _target_: monai_ccv.unimed.train
  _mode_: callable
  data: "@dataset_dir"
  output: $str(@output_dir)
  unlabelled: "@unlabelled_dir"
  validation: "@validation_dir"
  recipe: "@recipe"
  start_from: "@start_from"
  weights: "@weights"
  sparse: "@sparse"
  device: "@device"
  handlers: "@handlers"

initialize:
  - $explain_uncaught_errors()
run:
  - $@trainer()

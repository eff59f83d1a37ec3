# The same scores as `monai-ccv unimed evaluate`. Set any id below with --ID VALUE.
imports:
  - $from monai_ccv.cli.exits import explain_uncaught_errors
  - $from monai_ccv.devices import choose_device

bundle_root: .
model_dir: $@bundle_root + '/models'
dataset_dir: labelled  # a folder, or a list of them
referring: true  # false gives the model no text
sparse: false
device: $choose_device('auto')

network_def:
  _target_: monai_ccv.unimed.load
  folder: $str(@model_dir)
network: $@network_def.to(choose_device(@device))

handlers: []

evaluator:
  _target_: monai_ccv.unimed.UniMedEvaluator.from_folders
  network: "@network"
  data: "@dataset_dir"
  sparse: "@sparse"
  referring: "@referring"
  val_handlers: "@handlers"

initialize:
  - $explain_uncaught_errors()
run:
  - $@evaluator.run()
  - $print(@evaluator.table())

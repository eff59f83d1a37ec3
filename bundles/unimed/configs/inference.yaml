# The same objects as `monai-ccv unimed predict` builds. Set any id below with --ID VALUE.
imports:
  - $from monai_ccv.cli.exits import explain_uncaught_errors
  - $from monai_ccv.devices import choose_device
  - $from monai_ccv.pipeline import find_queries

bundle_root: .
model_dir: $@bundle_root + '/models'
dataset_dir: scans
output_dir: results
text: null
tasks: [classify, detect, segment]
format: null
device: $choose_device('auto')

network_def:
  _target_: monai_ccv.unimed.load
  folder: $str(@model_dir)
network: $@network_def.to(choose_device(@device))

inferer:
  _target_: monai_ccv.unimed.UniMedInferer
  text: "@text"
  tasks: "@tasks"

found: $find_queries([str(@dataset_dir)], str(@output_dir))
dataset:
  _target_: Dataset
  data: $list(@found.cases)

handlers:
  - _target_: monai_ccv.evaluation.progress.Progress

evaluator:
  _target_: monai_ccv.unimed.UniMedPredictor
  dataset: "@dataset"
  inferer: "@inferer"
  network: "@network"
  output_dir: $str(@output_dir)
  mask_format: "@format"
  skipped: $@found.skipped
  val_handlers: "@handlers"

initialize:
  - $explain_uncaught_errors()
run:
  - $@evaluator.run()
finalize:
  - $@evaluator.raise_if_failed()

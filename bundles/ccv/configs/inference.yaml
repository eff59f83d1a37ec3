# The same objects as `monai-ccv segment` builds. Set any id below with --ID VALUE.
imports:
  - $import os
  - $import pathlib
  - $import monai_ccv
  - $from monai_ccv.cli.exits import explain_uncaught_errors
  - $from monai_ccv.devices import choose_device
  - $from monai_ccv.pipeline import find_queries

bundle_root: .
examples_dir: $@displayable_configs['examples_dir']
dataset_dir: scans
output_dir: results
backbone: dino
cycle: auto
sparse: false
fast: false
all_series: false
format: null
# `monai-ccv fetch --bundle` puts the weights under models/. Without them, they download once.
weights: $next(pathlib.Path(@bundle_root).glob('models/' + @backbone + '*'), None)
device: $choose_device('auto')

# What MONAI Label's stock bundle app shows as options.
displayable_configs:
  examples_dir: $os.environ.get('MONAI_CCV_EXAMPLES', 'examples')

examples:
  _target_: monai_ccv.context.examples.Examples.from_folder
  folder: $str(@examples_dir)
  sparse: "@sparse"

network_def:
  _target_: monai_ccv.backbones.create
  name: "@backbone"
  weights: "@weights"
  fast: "@fast"
network: $@network_def.to(choose_device(@device))

inferer:
  _target_: monai_ccv.inferers.CycleContextInferer
  examples: "@examples"
  cycle: "@cycle"

found: >-
  $find_queries([str(@dataset_dir)], str(@output_dir), examples=@examples,
  apart=[str(@examples_dir)], all_series=@all_series)
dataset:
  _target_: Dataset
  data: $list(@found.cases)

job:
  _target_: monai_ccv.evaluation.jobs.Segment
  inferer: "@inferer"
  network: "@network"

handlers:
  - _target_: monai_ccv.evaluation.progress.Progress

evaluator:
  _target_: monai_ccv.evaluation.engine.CaseEvaluator
  dataset: "@dataset"
  job: "@job"
  output_dir: $str(@output_dir)
  mask_format: "@format"
  skipped: $@found.skipped
  val_handlers: "@handlers"

# For hosts with a loop and a writer of their own, such as MONAI Label. The evaluator reads and
# writes through the same code as the command, and uses neither of these two.
preprocessing:
  _target_: Compose
  transforms:
    - _target_: monai_ccv.transforms.LoadScand
      keys: image
postprocessing:
  _target_: Compose
  transforms:
    - _target_: monai_ccv.transforms.AsLabelMapd
      keys: pred
    - _target_: monai_ccv.transforms.ColumnsFirstd
      keys: pred
    - _target_: SqueezeDimd
      keys: pred

initialize:
  - $explain_uncaught_errors()
run:
  - $@evaluator.run()
finalize:
  - $@evaluator.raise_if_failed()

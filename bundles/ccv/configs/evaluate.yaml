# Laid over inference.yaml, this builds the same objects as `monai-ccv evaluate --examples`:
#   --config_file "['configs/inference.yaml','configs/evaluate.yaml']"
masks_dir: masks
output_dir: scores
baseline_dir: null
tolerance: 2.0

found: >-
  $find_queries([str(@dataset_dir)], str(@output_dir), examples=@examples,
  apart=[str(@examples_dir), str(@masks_dir)], all_series=@all_series)

job:
  _target_: monai_ccv.evaluation.scoring.ScoreInferer
  inferer: "@inferer"
  network: "@network"
  known:
    _target_: monai_ccv.evaluation.scoring.MaskFolder
    cases: $@found.cases
    folder: $str(@masks_dir)
  tolerance: "@tolerance"
  sparse: "@sparse"

handlers:
  - _target_: monai_ccv.evaluation.progress.Progress
  - _target_: monai_ccv.evaluation.score_summary.ScoreSummary
    baseline: $@baseline_dir and str(@baseline_dir)

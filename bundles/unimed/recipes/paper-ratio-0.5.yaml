# Ablation of sampling: one unlabelled picture to two labelled.
base: paper
unlabelled_ratio: 0.5

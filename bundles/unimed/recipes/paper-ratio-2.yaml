# Ablation of sampling: two unlabelled pictures to one labelled.
base: paper
unlabelled_ratio: 2

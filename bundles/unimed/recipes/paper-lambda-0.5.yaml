# Ablation of the unlabelled losses' weight.
base: paper
unlabelled_weight: 0.5

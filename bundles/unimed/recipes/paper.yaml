# The published recipe, with X-Decoder's sizes where the paper gives none. The default on a GPU.
encoder: swin
side: 352
width: 512
layers: 9
queries: 100
epochs: 50
batch: 8
learning_rate: 1.0e-4
encoder_rate: 1.0e-4
weight_decay: 0.05
unlabelled_weight: 0.1
unlabelled_ratio: 1

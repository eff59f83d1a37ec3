# Ablation of the encoder.
base: paper
encoder: dinov2
side: 448
encoder_rate: 2.0e-5

# The CPU recipe on the other pretrained encoder.
base: cpu
encoder: dinov2
encoder_rate: 4.0e-5
drop_path: 0

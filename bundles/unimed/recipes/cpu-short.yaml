# For short runs: small batches, and the encoder's first layers left as they are.
base: cpu-dinov2
batch: 8
frozen: 0.6
encoder_rate: 1.0e-4
validations: 1
minutes: 25

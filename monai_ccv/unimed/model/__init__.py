"""The network: two encoders, the decomposed decoder and the box tokens."""

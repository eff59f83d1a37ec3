# A small decoder that converges in a few thousand steps. The default without a GPU.
side: 224
width: 128
layers: 3
queries: 10
text_layers: 2
box_layers: 1
dense_weight: 0.5
minutes: 60
batch: 16
learning_rate: 8.0e-4
encoder_rate: 2.0e-4
warm_up: 0.04
balance: 0.5
blank: 0.08
momentum: 0.99
queue: 512
validations: 5

# Goes on top of train.yaml, under torchrun. Each process takes its own GPU and the paper's batch.
device: $choose_device('auto')
batch: $8 * int(os.environ.get('WORLD_SIZE', 1))

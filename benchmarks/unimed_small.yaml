# For the side studies of unimed.py, which get two minutes each.
base: cpu-short
side: 128
minutes: 2

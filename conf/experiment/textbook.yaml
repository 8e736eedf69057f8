# @package _global_
# The dropout chapter of Dive into Deep Learning.
model:
  dropout1: 0.2
  dropout2: 0.5
optimizer:
  lr: 0.5
  schedule: constant
data:
  batch_size: 256
  holdout: 0.0
epochs: 10

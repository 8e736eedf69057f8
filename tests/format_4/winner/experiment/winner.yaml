# @package _global_
defaults:
- override /optimizer: sgd
- override /model: mlp
- override /data: fashion_sample
optimizer:
  name: sgd
  lr: 0.2
  schedule: linear
  weight_decay: 0.0
  momentum: 0.0
model:
  _target_: dropsweep.models.MLP
  hidden:
  - 16
  - 16
  dropout0: 0.0
  dropout1: 0.2
  dropout2: 0.5
  noise: bernoulli
  init: default
data:
  name: fashion_sample
  batch_size: 50
  train_size: 400
  holdout: 0.5
  max_gib: null
epochs: 20
checkpoint: last
seed: 1000
objective:
  score: accuracy

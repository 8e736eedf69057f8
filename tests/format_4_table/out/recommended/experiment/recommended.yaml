# @package _global_
defaults:
- override /optimizer: adam
- override /model: mlp
- override /data: csv
optimizer:
  name: adam
  lr: 0.005
  schedule: linear
  weight_decay: 0.0
  beta1: 0.9
  beta2: 0.95
  eps: 1.0e-08
model:
  _target_: dropsweep.models.MLP
  hidden:
  - 4
  - 4
  dropout0: 0.0
  dropout1: 0.0
  dropout2: 0.0
  noise: bernoulli
  init: default
data:
  name: csv
  batch_size: 16
  train_size: null
  holdout: 0.5
  max_gib: null
  test_share: 0.3
  task: auto
  copies: auto
  folds: 5
  clip: 3.0
  bins: 8
  path: table.csv
  target: 'y'
  test_path: null
  group: null
  time: null
  header: true
  drop: []
  keep: []
  categorical: []
  numeric: []
  decimal: null
  encoding: utf-8
epochs: 10
checkpoint: best
seed: 1000
objective:
  score: accuracy

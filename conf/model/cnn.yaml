# @package _global_
defaults:
  - mlp@model
  - _self_
  - override /optimizer: adam

model:
  _target_: dropsweep.models.CNN
  channels: [16, 32]
  hidden: [128]
  dropout1: 0.2 # after the convolutions
  dropout2: 0.5 # after the hidden layer

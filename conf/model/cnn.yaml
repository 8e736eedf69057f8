# @package _global_
defaults:
  - /CNNConfig@model
  - _self_
  - override /optimizer: adam

model:
  channels: [16, 32]
  hidden: [128]
  dropout1: 0.2 # after the convolutions
  dropout2: 0.5 # after each hidden layer

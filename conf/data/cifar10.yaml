# @package _global_
defaults:
  - /VisionConfig@data
  - _self_
  - override /optimizer: adam

data:
  name: cifar10

defaults:
  - /VisionConfig@_here_
  - _self_
  - override /optimizer: adam

name: cifar10

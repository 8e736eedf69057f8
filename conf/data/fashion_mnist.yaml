defaults:
  - /VisionConfig@_here_
  - _self_

name: fashion_mnist

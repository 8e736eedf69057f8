defaults:
  - /VisionConfig@_here_
  - _self_

name: kmnist

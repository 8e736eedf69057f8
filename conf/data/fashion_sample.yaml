# 5,000 training and 2,000 test images of Fashion-MNIST, shipped in the package.
defaults:
  - /DataConfig@_here_
  - _self_

name: fashion_sample

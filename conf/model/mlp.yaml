defaults:
  - /MLPConfig@_here_
  - _self_

hidden: [256, 256]
dropout1: 0.2 # after the first hidden layer
dropout2: 0.5 # after each later one
noise: bernoulli # or gaussian
init: default # PyTorch's; or normal, of std 0.01

defaults:
  - /CNNConfig@_here_
  - _self_
  - override /optimizer: adam

channels: [16, 32]
hidden: [128]
dropout1: 0.2 # after the convolutions
dropout2: 0.5 # after each hidden layer

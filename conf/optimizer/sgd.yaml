defaults:
  - /SGDConfig@_here_
  - _self_

name: sgd
lr: 0.5
schedule: linear # or cosine, constant
momentum: 0.0
weight_decay: 0.0

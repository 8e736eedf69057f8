defaults:
  - /AdamConfig@_here_
  - _self_

name: adam
lr: 0.001
schedule: linear # or cosine, constant
weight_decay: 0.0

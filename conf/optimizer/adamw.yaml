defaults:
  - /AdamConfig@_here_
  - _self_

name: adamw
lr: 0.001
schedule: linear # or cosine, constant
weight_decay: 0.01

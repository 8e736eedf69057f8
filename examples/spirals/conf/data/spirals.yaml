defaults:
  - dataset
  - _self_

train:
  _target_: spirals.Spirals
  size: 600
  seed: 0
test:
  _target_: spirals.Spirals
  size: 2000
  seed: 1

defaults:
  - _self_
  - data: digits
  - model: mlp
  - trainer: default
  - paths: default
  - hydra: default
  - experiment: null

seed: null
results: loss # or all

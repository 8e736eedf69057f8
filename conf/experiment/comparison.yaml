# @package _global_
# The textbook's set-up at the four pairs of rates that tutorials compare. Run it with -m.
defaults:
  - textbook
  - _self_
  - override /sweep: grid

sweep:
  pairs: [[0.0, 0.0], [0.2, 0.5], [0.2, 0.7], [0.7, 0.7]]
confirm:
  seeds: 0
hydra:
  sweeper:
    params:
      seed: range(0,8)

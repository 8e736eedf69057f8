# @package _global_
# A short search on the embedded sample, with enough epochs to overfit it.
defaults:
  - override /data: fashion_sample

epochs: 60
sweep:
  n_points: 12

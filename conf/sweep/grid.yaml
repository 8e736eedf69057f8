# @package _global_
# Every combination once, each trained to the end.
defaults:
  - override /pruner: none

sweep:
  name: grid
  rates: 0.0,0.2,0.4,0.6,0.8 # if the command sweeps no setting itself

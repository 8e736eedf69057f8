# @package _global_
# For data of unknown size and scale. What is null is set from the number of examples.
defaults:
  - override /optimizer: auto

epochs: null
objective:
  tolerance: null

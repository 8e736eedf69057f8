# @package _global_
# The lowest test loss, which may lie below the floor.
defaults:
  - override /pruner: none

objective:
  name: test_loss

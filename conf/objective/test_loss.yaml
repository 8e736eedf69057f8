# @package _global_
# The lowest test loss, which may lie below the accuracy floor.
defaults:
  - override /pruner: none

objective:
  name: test_loss

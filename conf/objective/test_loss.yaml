# The lowest test loss, which may lie below the accuracy floor.
defaults:
  - override /pruner: none

name: test_loss

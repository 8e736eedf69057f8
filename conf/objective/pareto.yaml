# The whole front of gap against accuracy, so no trial is pruned.
defaults:
  - override /pruner: none

name: pareto
direction: [minimize, maximize]

# @package _global_
# The whole front of gap against score, so no trial is pruned.
defaults:
  - override /pruner: none

objective:
  name: pareto
  direction: [minimize, maximize]

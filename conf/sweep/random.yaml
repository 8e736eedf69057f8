# Uniform draws.
defaults:
  - search
  - _self_

name: random

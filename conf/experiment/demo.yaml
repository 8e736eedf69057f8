# @package _global_
# Long training on few images overfits badly, so here dropout has something to fix. Run it with -m.
defaults:
  - override /data: fashion_sample

epochs: 200
sweep:
  sites: [dropout0, dropout1, dropout2]
  rates: interval(0.0,0.6)
  n_points: 12

# Gives the stock Optuna sweeper our direction and size. The callback adds the sites to its search.
defaults:
  - basic@_here_
  - _self_

sweep:
  n_points: 16

hydra:
  sweeper:
    direction: ${objective.direction}
    n_trials: ${sweep.n_points}

# Gives the stock Optuna sweeper our direction and size. The callback adds the sites to its search.
defaults:
  - basic@_here_
  - _self_

hydra:
  sweeper:
    direction: ${objective.direction}
    n_trials: ${sweep.n_points}

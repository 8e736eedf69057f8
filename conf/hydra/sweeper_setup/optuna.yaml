# Gives the stock Optuna sweeper our search space.
defaults:
  - basic@_here_
  - _self_

hydra:
  sweeper:
    direction: ${objective.direction}
    n_trials: ${sweep.n_points}
    params:
      model.dropout1: ${sweep.rates}
      model.dropout2: ${sweep.rates}

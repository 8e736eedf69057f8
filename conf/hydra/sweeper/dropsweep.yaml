# The keys of hydra-optuna-sweeper.
defaults:
  - sampler: gp_then_tpe
  - _self_

_target_: dropsweep.cli.plugin.DropoutSweeper
direction: ${objective.direction}
storage: null # study.db in the sweep's folder
study_name: null # the folder's name
n_trials: null # search rows in all; null: sweep.n_points for each seed and condition, or the whole grid
n_jobs: null # one for each usable core
max_failure_rate: 1.0
custom_search_space: null
params: {} # searched beside the sites

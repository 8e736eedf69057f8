# Types and remaining defaults: dropsweep/config/schema.py. A later group may override an earlier one.
defaults:
  - Config
  - _self_
  - trainer: builtin
  - optimizer: sgd
  - model: mlp
  - data: fashion_mnist
  - pruner: floor
  - objective: gap
  - sweep: search
  - optional hydra/sweeper_setup@_global_: ${hydra/sweeper}
  - experiment: null
  - override hydra/sweeper: dropsweep
  - override hydra/help: dropsweep
  - override hydra/job_logging: none

epochs: 10
checkpoint: last # or best: the epoch with the lowest test loss
seed: 0
device: auto

hydra:
  job:
    name: dropsweep
  run:
    dir: outputs/${oc.env:DROPSWEEP_RUN,run}
  sweep:
    dir: outputs/${oc.env:DROPSWEEP_RUN,run}
    subdir: .
  # Each trial's resolved config is in trials/. Hydra's own copy would hold any database password.
  output_subdir: null

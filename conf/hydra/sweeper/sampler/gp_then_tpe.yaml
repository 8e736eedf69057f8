_target_: dropsweep.search.samplers.GPThenTPE
seed: null # the run's seed
n_startup_trials: 3 # finished trials that the Gaussian process waits for
gp_trials: 40

"""Our Hydra sweeper: the only home of Optuna."""

"""One trial: a model, a data set and an optimizer in, metrics out. Knows nothing of Hydra or Optuna."""

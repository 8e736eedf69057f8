# Optuna's HyperbandPruner on test accuracy.
name: hyperband

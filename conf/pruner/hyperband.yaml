# Optuna's HyperbandPruner on the test score.
name: hyperband

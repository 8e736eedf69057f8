# Optuna's MedianPruner on the test score.
name: median

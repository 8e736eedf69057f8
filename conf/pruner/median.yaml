# Optuna's MedianPruner on test accuracy.
name: median

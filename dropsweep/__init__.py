"""How much dropout? Sweeps with Hydra, Optuna and PyTorch."""

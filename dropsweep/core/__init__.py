"""The model of the domain that every other part shares. No files, Hydra, pandas or torch."""

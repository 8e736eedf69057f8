"""Which point to try next, and when to stop a trial. Optuna's samplers and pruners live here."""

"""Which point to try next, and when to stop a trial. The only home of Optuna's samplers and pruners."""

name: optuna
best_params:
  model.dropout1: 0.2
  model.dropout2: 0.5
best_value: 0.09048912380635743

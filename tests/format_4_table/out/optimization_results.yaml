name: optuna
best_params:
  model.dropout1: 0.0
  model.dropout2: 0.0
best_value: 0.014455650591601957

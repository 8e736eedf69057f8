name: optuna
best_params:
  model.dropout1: 0.36
  model.dropout2: 0.54
best_value: 0.05584765624999988

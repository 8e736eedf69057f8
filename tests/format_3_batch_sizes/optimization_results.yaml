name: optuna
conditions:
- condition:
    data.batch_size: 20
  best_params:
    model.dropout1: 0.0
    model.dropout2: 0.0
  best_value: 0.014424872197210744
- condition:
    data.batch_size: 50
  best_params:
    model.dropout1: 0.0
    model.dropout2: 0.0
  best_value: 0.007172142962614665

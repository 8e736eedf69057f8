_target_: spirals.Residual
dropout1: 0.2
dropout2: 0.5
width: 128

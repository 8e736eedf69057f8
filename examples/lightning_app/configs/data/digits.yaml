_target_: digits.DigitsData
n_train: 200
n_val: 600
batch_size: 50

_target_: dropsweep.models.MLP
hidden: [256, 256]
dropout0: 0.0 # on the inputs
dropout1: 0.2 # after the first hidden layer
dropout2: 0.5 # after the second, and after each later one unless dropout3, dropout4, ... is set
noise: bernoulli # or gaussian
init: default # PyTorch's; or normal, of std 0.01

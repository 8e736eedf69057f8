# Adam, for your own data. What is null is set from the data and the model.
defaults:
  - adam
  - _self_

lr: null
beta2: null

# The same network, written out on dropout_layer(x, p).
defaults:
  - mlp
  - _self_

_target_: dropsweep.models.ScratchMLP

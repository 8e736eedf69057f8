defaults:
  - /NpzConfig@_here_
  - /own_data
  - _self_

name: npz

defaults:
  - /DatasetConfig@_here_
  - /own_data
  - _self_

name: dataset

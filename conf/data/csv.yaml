defaults:
  - /TableConfig@_here_
  - /own_data
  - _self_

name: csv

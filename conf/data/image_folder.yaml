defaults:
  - /ImageFolderConfig@_here_
  - /own_data
  - _self_

name: image_folder

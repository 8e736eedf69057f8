run:
  dir: ${paths.log_dir}/${now:%Y-%m-%d_%H-%M-%S}

_target_: lightning.Trainer
default_root_dir: ${paths.output_dir}
max_epochs: 40
devices: 1
logger: false
enable_checkpointing: false
enable_model_summary: false
enable_progress_bar: false

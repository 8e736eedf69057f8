"""Where trials run: in this process, on our workers, or through a Hydra launcher."""

"""Running one trial and recording it, wherever that happens. Torch is imported by `execute` alone."""

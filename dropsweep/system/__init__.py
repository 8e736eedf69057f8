"""What every part needs of the machine: files, processes, signals, seeds and the terminal."""

"""What is shared by the trainers that run a training of the user's: a function or a command."""

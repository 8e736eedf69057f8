"""How a config is trained: by the built-in loop, or by a function or a command of the user's."""

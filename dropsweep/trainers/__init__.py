"""How a config is trained: by the built-in loop, or by a function of the user's."""

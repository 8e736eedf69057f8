"""Which trials a condition of a sweep needs next. It touches no file and trains nothing."""

"""A search learns only from trials that have ended, so many workers must not start all its points at once."""

import math

ROUNDS = 3
SMALLEST_ROUND = 4


class Rounds:
    """Workers that cannot hold more than a round never wait. More workers than that go round by round."""

    def __init__(self, n_points: int) -> None:
        self.size, self.is_full = max(SMALLEST_ROUND, math.ceil(n_points / ROUNDS)), False

    def must_wait(self, running: int) -> bool:
        """Asked when a worker is free, with the number of points that this command is training."""
        self.is_full = running >= self.size or (self.is_full and running > 0)
        return self.is_full

"""A search learns only from trials that have ended, so many workers must not start all at once."""

import math

ROUNDS = 3
SMALLEST_ROUND = 4


class Rounds:
    """Workers that cannot hold more than a round never wait. More workers go round by round."""

    def __init__(self, n_points: int) -> None:
        self.size = max(SMALLEST_ROUND, math.ceil(n_points / ROUNDS))
        self._is_full = False

    def must_wait(self, n_running: int) -> bool:
        """Asked when a worker is free, with the number of points that this command is training."""
        if n_running >= self.size:
            self._is_full = True
        elif n_running == 0:
            self._is_full = False
        return self._is_full

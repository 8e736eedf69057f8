"""Seeding every global generator that a user's model or Dataset may draw from."""

import random

import numpy as np


def seed_everything(seed: int) -> None:
    import torch  # not at the top, as most sources of data do without it

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)

"""Seeding every global generator that a user's model or Dataset may draw from."""

import random

import numpy as np


def seed_everything(seed: int) -> None:
    # This is not at the top of the file, as most sources of data do without torch.
    import torch

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)

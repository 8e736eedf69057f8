"""What each fold's model is given: features that are shaped by its own training rows alone."""

from dataclasses import dataclass

import numpy as np

from dropsweep.data.encoders.shaping import Shaping
from dropsweep.data.prepared import PreparedData, SplitRows


@dataclass(frozen=True, eq=False)
class FoldInputs:
    features: np.ndarray  # of every example, flat
    rows: SplitRows
    shaping: Shaping  # that gave them


def inputs_by_fold(data: PreparedData, seed: int) -> list[FoldInputs]:
    """One split is like a single fold, whose features the cache holds already shaped."""
    (stored,) = data.inputs()["shapings"]
    of_all_rows = Shaping(**stored)
    flat = data.arrays().features
    if not data.n_folds:
        return [FoldInputs(flat, data.rows(), of_all_rows)]

    _, *image_size = data.shape
    features = flat.reshape(len(flat), -1, *image_size)
    by_fold = []
    for rows in data.rows_by_fold(seed):
        shaping = of_all_rows.refit(features, rows.train)
        shaped = shaping.transform(features).reshape(len(flat), -1)
        by_fold.append(FoldInputs(shaped, rows, shaping))
    return by_fold

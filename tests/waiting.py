"""A model that makes a sweep last for just as long as a test needs it to.

A sweep's controller imports this file too, so torch is imported only where the model is built.
"""

import os
import time
from pathlib import Path


def mlp(in_features, n_classes, dropout1, dropout2):
    """With WAIT_AFTER_ROWS, wait for a file called "go" if the table has that many rows."""
    from dropsweep.models import MLP

    if _has_enough_rows():
        while not Path("go").exists():
            time.sleep(0.02)
    return MLP(in_features, n_classes, [24, 24], dropout1=dropout1, dropout2=dropout2)


def _has_enough_rows():
    enough = os.environ.get("WAIT_AFTER_ROWS")
    table = Path("out/results.csv")
    if enough is None or not table.exists():
        return False
    _header, *rows = table.read_text().splitlines()
    return len(rows) >= int(enough)

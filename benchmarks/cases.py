"""The trials that throughput.py times, and how it talks to a peer. Any Python with NumPy can import this."""

import functools
import json
import sys
import time
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Case:
    """One trial. The defaults are dropsweep's."""

    peers: tuple[str, ...] = ("release",)
    data: str = (
        "all"  # of Fashion-MNIST, or a "fifth" or a "twentieth" of it, or a "table of N" rows
    )
    model: str = "mlp"  # or "cnn", or a user's own: "sequential", or "module", which dropsweep cannot see through
    hidden: tuple[int, ...] = (256, 256)
    rates: tuple[float, float, float] = (0.0, 0.2, 0.5)  # dropout0, dropout1, dropout2
    optimizer: str = "sgd"
    lr: float = 0.5
    batch: int = 256
    epochs: int = 10
    avx2: bool = False


# Larger networks get less data, so that a trial takes JAX a few seconds at most.
_WORK = {32: ("all", 2), 64: ("all", 2), 256: ("fifth", 3), 1024: ("twentieth", 2)}
_ADAM = Case(optimizer="adam", lr=0.001)
CASES = {
    "default": Case(("jax", "release")),
    **{
        f"hidden {width} batch {batch}": Case(
            ("jax",),
            data,
            hidden=(width, width),
            lr=0.1 if batch < 256 else 0.5,
            batch=batch,
            epochs=epochs,
        )
        for width, (data, epochs) in _WORK.items()
        for batch in (16, 32, 256, 1000)
    },
    "adam": replace(_ADAM, epochs=2),
    "three sites": Case(rates=(0.2, 0.2, 0.5), epochs=2),
    # The batch size and epochs that dropsweep chooses for these.
    "table of 1000": replace(_ADAM, data="table of 1000", batch=32, epochs=68),
    "table of 100000": replace(_ADAM, data="table of 100000"),
    "avx2": Case(("jax",), epochs=2, avx2=True),
    "cnn": replace(_ADAM, model="cnn", hidden=(128,), data="twentieth", epochs=2),
    "own sequential": Case(model="sequential", data="fifth", epochs=3),
    "own module": Case(model="module", data="fifth", epochs=3),
}


def serve(load, trial):
    """For each line of input, a data file and a case, print the seconds that `trial(load(*arrays), case)` takes.

    The arrays are the features and labels of the training split, then those of the test split.
    """
    read = functools.cache(lambda path: load(*np.load(path).values()))
    for line in sys.stdin:
        path, case = json.loads(line)
        data, start = read(path), time.perf_counter()
        trial(data, Case(**case))
        print(time.perf_counter() - start, flush=True)

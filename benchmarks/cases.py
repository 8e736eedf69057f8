"""The trials that throughput.py times, and how it talks to a peer.

Any Python that has NumPy can import this file.
"""

import functools
import json
import sys
import time
from dataclasses import dataclass, replace

import numpy as np

# A user's own models. dropsweep can see through the first alone.
OWN_MODELS = ("sequential", "module", "residual", "convolutional")


@dataclass(frozen=True)
class Case:
    """One trial. The defaults are dropsweep's."""

    peer: str = "stock"  # or "jax"
    # "all" of Fashion-MNIST, a "fifth" or a "twentieth" of it, or its "first 12000" training images
    # with every test image. Or N images, "colour N", or a "table of N" rows.
    data: str = "all"
    # "mlp", "cnn", or one of OWN_MODELS.
    model: str = "mlp"
    channels: tuple[int, ...] = ()
    hidden: tuple[int, ...] = (256, 256)
    dropout0: float = 0.0
    dropout1: float = 0.2
    dropout2: float = 0.5
    optimizer: str = "sgd"
    lr: float = 0.5
    batch: int = 256
    epochs: int = 10
    avx2: bool = False
    # How stock PyTorch runs it: "plain", or "tuned" with a fused optimizer and the channels last.
    # "bfloat16" adds autocast to that, and "compiled" adds torch.compile.
    form: str = "plain"

    @property
    def has_own_model(self):
        return self.model in OWN_MODELS


def _cases_of_every_size():
    """Two hidden layers of each width, at each batch size."""
    # Larger networks get less data, so that a trial takes JAX a few seconds at most.
    work_by_width = {
        32: Case(data="all", epochs=2),
        64: Case(data="all", epochs=2),
        256: Case(data="fifth", epochs=3),
        1024: Case(data="twentieth", epochs=2),
    }
    cases = {}
    for width, work in work_by_width.items():
        for batch in (16, 32, 256, 1000):
            lr = 0.1 if batch < 256 else 0.5
            case = replace(work, peer="jax", hidden=(width, width), lr=lr, batch=batch)
            cases[f"hidden {width} batch {batch}"] = case
    return cases


_ADAM = Case(optimizer="adam", lr=0.001)
_CNN = replace(_ADAM, model="cnn", channels=(16, 32), hidden=(128,), epochs=2)
CASES = {
    "default": Case(peer="jax"),
    **_cases_of_every_size(),
    "adam": replace(_ADAM, epochs=2),
    "three sites": Case(dropout0=0.2, epochs=2),
    # The two tables have the batch size and the epochs that dropsweep chooses for them.
    "table of 1000": replace(_ADAM, data="table of 1000", batch=32, epochs=68),
    "table of 100000": replace(_ADAM, data="table of 100000"),
    "avx2": Case(peer="jax", epochs=2, avx2=True),
    "cnn": replace(_CNN, data="first 12000"),
    "cnn in colour": replace(_CNN, data="colour 8000"),
    "cnn of 32, 64, 128": replace(_CNN, data="colour 2000", channels=(32, 64, 128)),
    "own residual": replace(_ADAM, model="residual", data="fifth", epochs=2),
    "own cnn": replace(_CNN, model="convolutional", data="twentieth"),
    "own sequential": Case(model="sequential", data="fifth", epochs=3),
    "own module": Case(model="module", data="fifth", epochs=3),
}


def read_arrays(file):
    """The features and the labels of the training split, then those of the test split."""
    with np.load(file) as stored:
        return list(stored.values())


def serve(load, trial):
    """Be a peer: time a trial for each line of input, and print its seconds.

    A line has a data file and a case, as JSON. `load(*arrays)` makes the peer's data from what
    `read_arrays` returns, once for each file. Only `trial(data, case)` is timed.
    """

    @functools.cache
    def data_in(file):
        return load(*read_arrays(file))

    for line in sys.stdin:
        file, fields = json.loads(line)
        data = data_in(file)
        case = Case(**fields)
        start = time.perf_counter()
        trial(data, case)
        print(time.perf_counter() - start, flush=True)

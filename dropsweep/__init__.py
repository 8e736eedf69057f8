"""How much dropout? Sweeps with Hydra, Optuna and PyTorch.

`run_sweep` runs a sweep, and `load` opens a finished one for its verdict and its predictions.
`load_results`, `load_history`, `select_winner` and `plots` work on its tables. `Dropout` and
`dropout_layer` are layers for a model of your own.

Example:
    >>> import dropsweep
    >>> folder = dropsweep.run_sweep(["experiment=quickstart"])
    >>> sweep = dropsweep.load(folder)
    >>> sweep.verdict["recommendation"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dropsweep.errors import DropsweepError

if TYPE_CHECKING:
    from dropsweep import plots
    from dropsweep.api.running import run_sweep
    from dropsweep.api.sweep import load
    from dropsweep.models import Dropout, dropout_layer
    from dropsweep.storage.reading import load_history, load_results
    from dropsweep.verdict.selection import select_winner

__all__ = [
    "Dropout",
    "DropsweepError",
    "dropout_layer",
    "load",
    "load_history",
    "load_results",
    "plots",
    "run_sweep",
    "select_winner",
]

# Each name is loaded on first use, so that `import dropsweep` costs nothing and only the layers
# bring in torch.
_MODULE_OF_NAME = {
    "Dropout": "dropsweep.models",
    "dropout_layer": "dropsweep.models",
    "load_history": "dropsweep.storage.reading",
    "load_results": "dropsweep.storage.reading",
    "load": "dropsweep.api.sweep",
    "run_sweep": "dropsweep.api.running",
    "select_winner": "dropsweep.verdict.selection",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("dropsweep.plots")
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module 'dropsweep' has no attribute '{name}'")
    module = import_module(_MODULE_OF_NAME[name])
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__

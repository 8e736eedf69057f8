"""How much dropout? Sweeps with Hydra, Optuna and PyTorch."""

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

# Loaded on first use, so that `import dropsweep` costs nothing and only the layers bring in torch.
_HOMES = {
    "Dropout": "models",
    "dropout_layer": "models",
    "load_history": "storage.reading",
    "load_results": "storage.reading",
    "load": "api.sweep",
    "run_sweep": "api.running",
    "select_winner": "verdict.selection",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("dropsweep.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'dropsweep' has no attribute '{name}'")
    return getattr(import_module(f"dropsweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

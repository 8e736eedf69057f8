"""The stock way to the same answer, which time_to_answer.py runs.

It is Hydra's Optuna sweeper and joblib launcher, around the in-memory loop of stock.py.
"""

import json
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from stock import trial

PENALTY = 10  # The weight, beside the gap, of any accuracy that is missing up to the floor.
CONFIG = {
    "defaults": [
        "_self_",
        {"override hydra/sweeper": "optuna"},
        {"override hydra/launcher": "joblib"},
    ],
    "dropout1": 0.2,
    "dropout2": 0.5,
    "floor": "???",
    "seed": 0,
    "hydra": {
        "sweeper": {
            "n_trials": 30,
            "params": {"dropout1": "interval(0.0,0.9)", "dropout2": "interval(0.0,0.9)"},
        }
    },
}
ConfigStore.instance().store("stock", CONFIG)


@hydra.main(config_name="stock", execution_whitelist=[])
def main(config):
    rates = {"dropout1": config.dropout1, "dropout2": config.dropout2}
    scores = trial(**rates, seed=config.seed)
    folder = Path(HydraConfig.get().runtime.output_dir)
    (folder / "result.json").write_text(json.dumps(rates | scores))
    shortfall = max(0, config.floor - scores["test_acc"])
    return scores["gap"] + PENALTY * shortfall


if __name__ == "__main__":
    main()

"""The stock way to the same answer: Hydra's Optuna sweeper and joblib launcher around the in-memory loop."""

import json
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from stock import trial

ConfigStore.instance().store(
    "stock",
    {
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
                "params": dict.fromkeys(("dropout1", "dropout2"), "interval(0.0,0.9)"),
            }
        },
    },
)


@hydra.main(config_name="stock", execution_whitelist=[])
def main(config):
    rates = {"dropout1": config.dropout1, "dropout2": config.dropout2}
    result = rates | trial(list(rates.values()), config.seed)
    Path(HydraConfig.get().runtime.output_dir, "result.json").write_text(json.dumps(result))
    return result["gap"] + 10 * max(0, config.floor - result["test_acc"])


if __name__ == "__main__":
    main()

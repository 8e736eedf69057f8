"""One run, with a line for each epoch."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from dropsweep.jobs.standalone import run_job, start


def single_run(composed: DictConfig, hydra_config: Any, folder: Path) -> None:
    make_job = start(composed, hydra_config, folder, "single")
    if composed.sweep.pairs:
        print("This is one run. Add -m to run each of sweep.pairs.")
    print("epoch  train loss  train acc  test loss  test acc   (train: running, dropout on)")

    def show(epoch: dict[str, float]) -> None:
        print(
            f"{epoch['epoch']:>5}  {epoch['running_train_loss']:>10.4f}  {epoch['running_train_acc']:>9.2%}  "
            f"{epoch['test_loss']:>9.4f}  {epoch['test_acc']:>8.2%}",
            flush=True,
        )

    run_job(make_job("single", None), on_epoch=show)

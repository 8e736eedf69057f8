"""Running a job to its row in the tables."""

import io
import os
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict

import torch
from omegaconf import OmegaConf
from torch import nn

from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.files import replacing, write_text
from dropsweep.interrupts import raise_if_interrupted
from dropsweep.jobs.job import CONFIG_FILE, WEIGHTS_FILE, Finished, Job, describe_error
from dropsweep.jobs.model import build_model
from dropsweep.jobs.setup import prepare_data
from dropsweep.redaction import redact
from dropsweep.results.write import record, table_lock
from dropsweep.training.batches import load_splits
from dropsweep.training.device import configure_torch, select_device
from dropsweep.training.loop import Epoch, Outcome, score, train

# torch's seed is global, so trials on two threads of one process would draw each other's numbers.
_ONE_AT_A_TIME = threading.Lock()
_verified: dict[PreparedData, PreparedData] = {}


def execute(job: Job, slot: int = 0, on_epoch: Callable[[Epoch], None] = lambda epoch: None) -> Finished | None:
    """Train and record. A failure of the trial becomes its row; a failure to write is raised.

    Returns None if the sweep that asked for the job has stopped.
    """
    if not job.is_wanted():
        return None
    data = _local_data(job)
    job.trial_folder.mkdir(parents=True, exist_ok=True)
    write_text(job.trial_folder / CONFIG_FILE, OmegaConf.to_yaml(asdict(job.config)))
    with _ONE_AT_A_TIME:
        start = time.perf_counter()
        history: list[Epoch] = []
        model, error = None, None
        try:
            model, outcome = _train(job, data, slot, history, on_epoch)
        except (Exception, SystemExit) as raised:
            outcome, error = Outcome("failed"), describe_error(raised)
            write_text(job.trial_folder / "traceback.txt", redact(traceback.format_exc()))
        seconds = round(time.perf_counter() - start, 3)
    if outcome.state == "diverged":
        error = f"the loss or a weight was not finite in epoch {len(history)}"
    if model is not None and outcome.state == "complete" and job.keeps_weights:
        _save_weights(model, job)
    row = job.row(outcome.state, epochs_run=len(history), seconds=seconds, error=error, **outcome.metrics)
    with table_lock(job.folder):
        if not job.is_wanted():
            return None
        if job.records:
            record(job.folder, row, history)
    return Finished(row, history)


def _local_data(job: Job) -> PreparedData:
    """The job's data; decoded again if this machine does not share the controller's cache."""
    if job.data not in _verified:
        data = job.data if os.access(job.data.folder, os.R_OK) else prepare_data(job.config)
        if data.fingerprint != job.data.fingerprint:
            raise DropsweepError("The data changed while the sweep was running. Restore it, or start a new sweep.")
        _verified[job.data] = data
    return _verified[job.data]


def _train(
    job: Job, data: PreparedData, slot: int, history: list[Epoch], on_epoch: Callable[[Epoch], None]
) -> tuple[nn.Module, Outcome]:
    """Fills `history` as it goes, so that a trial that raises keeps its finished epochs."""

    def after_epoch(epoch: Epoch) -> bool:
        raise_if_interrupted()
        history.append(epoch)
        on_epoch(epoch)
        pruned = job.stop_rule is not None and job.stop_rule([epoch["test_acc"] for epoch in history])
        return pruned or not job.is_wanted()

    config = job.config
    assert config.epochs and config.data.batch_size
    configure_torch()
    device = select_device(config.device, slot)
    splits = load_splits(data, device)
    model = build_model(config, data).to(device)
    outcome = train(
        model, splits, config.optimizer,
        epochs=config.epochs, batch_size=config.data.batch_size, seed=config.seed, after_epoch=after_epoch,
    )  # fmt: skip
    if outcome.state == "complete" and job.phase in ("single", "confirm") and len(splits.holdout):
        outcome.metrics["holdout_loss"], outcome.metrics["holdout_acc"] = score(model, splits.holdout)
    return model, outcome


def _save_weights(model: nn.Module, job: Job) -> None:
    packed = io.BytesIO()  # written by us, as torch reports a full disk as a RuntimeError
    torch.save(model.cpu().state_dict(), packed)
    with replacing(job.trial_folder / WEIGHTS_FILE) as scratch:
        scratch.write_bytes(packed.getbuffer())

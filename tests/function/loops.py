"""Training functions that train nothing. Each behaves, or misbehaves, in one way."""

import importlib
import logging
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from hydra.experimental.callback import Callback
from torch.utils.data import DataLoader


def _luck():
    """A draw from each of the global generators."""
    return random.random() + np.random.random() + torch.rand(1).item()


SPLIT = _luck()  # as when a file divides its data on import
CALLS = []


def outcome(rate):
    """The loss is lowest at 0.3. Its luck comes from generators that the function never seeds."""
    loss = 0.4 + (rate - 0.3) ** 2 + 0.001 * _luck()
    return {
        "test_loss": loss,
        "train_eval_loss": loss - 0.3 * (1 - rate),
        "test_score": 0.9 - 0.1 * rate**4,
    }


def plain(dropout, report, seed, lr=0.1, n=50):
    result = outcome(dropout)
    result["test_loss"] += abs(lr - 0.2)
    report(0, test_loss=2.0)
    report(100, test_loss=torch.tensor(result["test_loss"], requires_grad=True), grad_norm=3)
    holdout = result["test_loss"] + torch.linspace(-0.1, 0.1, 30)
    return result | {"holdout_loss": holdout, "given_n": n, "given_seed": seed, "split": SPLIT}


def two_rates(attn_dropout=0.1, mlp_dropout=0.2, p=0.05, drop_last=True, lr_drop=0.5):
    return outcome(attn_dropout + mlp_dropout / 3 + p / 7)


def fixed_seed(dropout, seed):
    random.seed(1337)
    np.random.seed(1337)
    torch.manual_seed(1337)
    return outcome(dropout)


def dead_rate(dropout=0.1, qa_dropout=0.1):
    return outcome(dropout)


def collapses(dropout):
    if dropout < 0.5:
        return outcome(dropout)
    return {"test_loss": 2.3, "train_eval_loss": 2.3, "test_score": 0.1}


def error_rate(dropout, seed, is_deaf=False):
    """The first three seeds make as many mistakes as each other."""
    mistakes = 17
    if not is_deaf:
        mistakes += seed // 1000 * (seed % 7)
    return {"test_loss": torch.tensor(mistakes) / 300}


def running_loss(dropout):
    return {"train_loss": 9.0, "test_loss": outcome(dropout)["test_loss"], "test_score": 0.9}


def hopeless_with_dropout(dropout, report, folder, has_score=True):
    result = outcome(0) | {"test_score": 0.9 - dropout}
    result["test_loss"] += dropout
    score = result["test_score"] if has_score else None
    for step in range(0, 1000, 100):
        try:
            report(step, test_loss=result["test_loss"], test_score=score)
        except Exception:
            continue
    (folder / "finished").touch()
    return result if has_score else {"test_loss": result["test_loss"]}


def greedy(dropout, device, is_forked=True):
    """Changes its process, and starts others."""
    CALLS.append(dropout)
    seen = {
        "calls": len(CALLS),
        "dtype_bytes": torch.zeros(1).element_size(),
        "threads": torch.get_num_threads(),
    }
    seen["was_loaded"] = "torch.contrib" in sys.modules
    importlib.import_module("torch.contrib")
    torch.set_default_dtype(torch.float64)

    class Numbers:  # local, so no worker that is spawned could load it
        def __len__(self):
            return 10

        def __getitem__(self, index):
            return index

    print(device, repr(os.environ["CUDA_VISIBLE_DEVICES"]))
    numbers = Numbers() if is_forked else range(10)
    return outcome(dropout) | seen | {"total": sum(DataLoader(numbers, num_workers=2)).item()}


def noisy(dropout):
    print("from print")
    print("from stderr", file=sys.stderr)
    logging.basicConfig(level=logging.INFO)
    logging.info("from logging")
    os.write(1, b"from C\n")
    subprocess.run(["echo", "from a child"], check=True)
    return outcome(dropout)


def wrong(dropout):
    return 0.25


def _start_child(folder):
    child = subprocess.Popen(["sleep", "600"])
    (folder / "child").write_text(str(child.pid))


def moody(dropout, folder, report, mood="calm"):
    """The mood shows only with dropout."""
    report(0, test_loss=2.0)
    if dropout and mood == "raises":
        return {}["no such key"]
    if dropout and mood == "exits":
        sys.exit(3)
    if dropout and mood == "crashes":
        os.kill(os.getpid(), signal.SIGSEGV)
    if dropout and mood in ("hangs", "litters"):
        _start_child(folder)
    if dropout and mood == "hangs":
        time.sleep(600)
    return outcome(dropout)


def slow_search(dropout, seed):
    is_search_trial = dropout > 0 and seed < 1000
    if is_search_trial:
        time.sleep(0.3)
    return outcome(dropout)


class Diary(Callback):
    def on_job_start(self, config, **_):
        self._write("start", config.trainer.dropout, config.seed)

    def on_job_end(self, config, job_return, **_):
        loss = job_return.return_value.row["test_loss"]
        self._write("end", config.trainer.dropout, config.seed, loss)

    def _write(self, *words):
        with Path(os.environ["DIARY"]).open("a") as file:
            print(*words, file=file)


def with_holdout(dropout, n_examples=400):
    result = outcome(dropout)
    return result | {"holdout_loss": result["test_loss"] * np.linspace(0.5, 1.5, n_examples)}


def in_percent(dropout):
    result = with_holdout(dropout)
    return result | {"test_score": 100 * result["test_score"]}


def with_ragged_holdout(dropout, seed):
    return with_holdout(dropout, n_examples=400 + seed % 2)


def diverging_without_dropout(dropout, seed):
    if dropout == 0 and seed % 2:
        return {"test_loss": float("nan")}
    return {"test_loss": _luck() + dropout, "holdout_loss": np.linspace(0.5, 1.5, 400) + dropout}


def failing_with_dropout(dropout, seed):
    if dropout > 0 and seed > 1001:
        raise ValueError("no luck")
    return with_holdout(dropout)


def lower_earlier(dropout, report):
    result = with_holdout(dropout)
    report(1, test_loss=0.3)
    report(2, test_loss=result["test_loss"])
    return result


def scored_by_its_error(dropout):
    result = outcome(dropout)
    return result | {"test_score": result["test_loss"] / 2}

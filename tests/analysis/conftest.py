"""Sweeps made up without training: a known landscape, plus the noise of seeds and of examples."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from support import table

from dropsweep.core.trial import Examples, State, TrialResult
from dropsweep.core.winner import decide
from dropsweep.storage.folder import Folder
from dropsweep.verdict.confirmation import compare
from dropsweep.verdict.findings import Finding


@dataclass
class Simulation:
    """The reference's loss is 1. Dropout lowers it by up to `gain`, at a rate of 0.4, and early stopping by `stop`."""

    seed: int = 0
    gain: float = 0.0
    stop: float = 0.0
    score_cost: float = 0.0  # on the holdout only
    size: int = 400
    seeds: int = 5
    trials: int = 16
    seed_noise: float = 0.005
    sites: tuple = ("dropout1", "dropout2")
    score: str | None = "accuracy"  # None for a training function
    by_example: bool = True
    holdout: bool = True
    groups: np.ndarray | None = None
    rows: list = field(default_factory=list)
    examples: dict = field(default_factory=dict)

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        for seed in range(3):
            self.add("reference", np.zeros(len(self.sites)), seed)
        for rates in self.random.uniform(0, 0.8, (self.trials, len(self.sites))):
            self.add("search", rates, 0)
        confirmed = set()
        for role, point in decide(table(self.rows))[0].roles.items():
            if point["trial"] not in confirmed:
                confirmed.add(point["trial"])
                self.confirm(role, point[list(self.sites)].to_numpy(float))
        self.confirm("early_stop", np.zeros(len(self.sites)))

    def add(self, phase, rates, seed, stop=0.0, **cells):
        true = 1 - stop - self.gain * (1 - np.mean((rates / 0.4 - 1) ** 2))
        loss, train_loss = true + self.random.normal(0, self.seed_noise), 0.05 + rates.mean()
        score = 0.9 - 0.5 * max(0, rates.mean() - 0.55) ** 2
        self.rows.append(
            {
                "phase": phase,
                "state": "complete",
                **dict(zip(self.sites, rates, strict=True)),
                "seed": seed,
            }
            | {
                "objective.score": self.score,
                "epochs_run": 10,
                "command": f"dropsweep {len(self.rows)}",
            }
            | {"train_loss": train_loss, "test_loss": loss, "gap": loss - train_loss}
            | {"train_score": 0.99, "test_score": score, **cells}
        )
        return self.rows[-1]

    def confirm(self, role, rates):
        groups = np.arange(self.size) if self.groups is None else self.groups
        own_way = self.random.normal(0, 0.1, self.size)[
            groups
        ]  # what this setting does to each example
        stopping = {"stop": self.stop, "best_epoch": 4} if role == "early_stop" else {}
        for seed in range(1000, 1000 + self.seeds):
            row = self.add("confirm", rates, seed, role=str(role), **stopping)
            loss = row["test_loss"] + own_way + self.random.normal(0, 0.05, self.size)
            score = (
                row["test_score"]
                - self.score_cost * rates.any()
                + self.random.normal(0, 0.01, self.size)
            )
            split = "holdout" if self.holdout else "test"
            row |= {f"{split}_loss": loss.mean(), f"{split}_score": score.mean()}
            if self.by_example:
                self.examples[len(self.rows) - 1] = Examples(loss, score, self.groups)

    def finding(self, manifest=None, **rule):
        (decision,) = decide(table(self.rows), **rule)
        return Finding(
            decision,
            compare(decision, lambda trial: self.examples.get(trial, Examples())),
            manifest,
        )

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        table(self.rows).to_csv(folder / "results.csv", index=False)
        for trial, examples in self.examples.items():
            Folder(folder).claim(trial)
            Folder(folder).save_files(trial, TrialResult(State.COMPLETE, examples=examples))
        return folder


@pytest.fixture
def simulate():
    return Simulation

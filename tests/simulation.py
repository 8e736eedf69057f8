"""Sweeps made up without training: a known landscape, plus the noise of seeds and of examples."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from support import references, row, table

from dropsweep.core.setting import Setting
from dropsweep.core.trial import Examples, State, TrialResult
from dropsweep.core.winner import decide_each_condition
from dropsweep.storage.columns import key_of_column
from dropsweep.storage.folder import Folder
from dropsweep.storage.manifest import Kind, Manifest
from dropsweep.storage.reading import records_of_frame
from dropsweep.verdict.confirmation import Confirmation
from dropsweep.verdict.finding import Finding

MARKUP = "<img src=x onerror=document.title=1></script>$\\bad{$"
# A sweep small enough to work out by hand. Trial 3 wins, and trial 5 is below the floor.
SMALL_SWEEP = [
    *references(),
    row("search", 0.5, 0.4, 0.12, 0.875),
    row("search", 0.1, 0.2, 0.18, 0.885),
    row("search", 0.7, 0.6, 0.08, 0.86),
    row("search", 0.3, 0.9, 0, 0, state="failed", error=MARKUP),
]


def small_history(sweep="made up"):
    """Two epochs for each trial of SMALL_SWEEP that completed."""
    epochs = []
    for trial in range(6):
        for epoch in (1, 2):
            epochs.append({"trial": trial, "epoch": epoch, "test_loss": trial + 1 / epoch})
    history = pd.DataFrame(epochs)
    return history.assign(sweep=sweep, running_train_loss=0.5, running_train_acc=0.8, test_acc=0.7)


def save_tables(folder, rows=SMALL_SWEEP, sweep="made up"):
    folder.mkdir(exist_ok=True)
    table(rows, sweep).to_csv(folder / "results.csv", index=False)
    small_history(sweep).to_csv(folder / "history.csv", index=False)
    return folder


def manifest_with(command=("-m",), data=(), **fields):
    return Manifest(
        name="made up",
        kind=Kind.SWEEP,
        command=list(command),
        objective="gap",
        tolerance=0.01,
        data=list(data),
        device="cpu",
        versions={},
        **fields,
    )


def decision_of(rows, **rule):
    (decision,) = decide_each_condition(records_of_frame(table(rows)), **rule)
    return decision


def finding_of(rows, manifest=None):
    """For rows without confirmation."""
    return Finding(Confirmation(decision_of(rows), examples={}), manifest)


@dataclass
class Simulation:
    """The reference's loss is 1, and dropout lowers it by up to `gain`, at a rate of 0.4.

    Those are the finished losses. A training function's models are not finished.
    """

    seed: int = 0
    gain: float = 0.0
    overconfidence: float = 0.0  # what a model without dropout adds to its loss until finished
    current: tuple | None = None  # the config's own rates
    score_cost: float = 0.0  # on the holdout only
    size: int = 400
    seeds: int = 5
    trials: int = 16
    seed_noise: float = 0.005
    sites: tuple = ("dropout1", "dropout2")  # as columns
    score: str | None = "accuracy"  # None for a training function
    by_example: bool = True
    holdout: bool = True
    groups: np.ndarray | None = None
    rows: list = field(default_factory=list)
    examples: dict = field(default_factory=dict)  # by trial

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        no_dropout = np.zeros(len(self.sites))
        for seed in range(3):
            self.add("reference", no_dropout, seed)
        if self.current:
            self.add("search", np.array(self.current), seed=0)
        for rates in self.random.uniform(0, 0.8, (self.trials, len(self.sites))):
            self.add("search", rates, seed=0)

        confirmed = set()
        for role, summary in self.decision().roles.items():
            if summary.setting not in confirmed:
                confirmed.add(summary.setting)
                rates = [summary.setting[key_of_column(site)] for site in self.sites]
                self.confirm(role, np.array(rates))

    def add(self, phase, rates, seed, luck=0.0, **cells):
        share_of_gain = 1 - np.mean((rates / 0.4 - 1) ** 2)
        true_loss = 1 - luck - self.gain * share_of_gain
        finished_loss = true_loss + self.random.normal(0, self.seed_noise)
        loss = finished_loss + self._excess(rates)
        train_loss = 0.05 + rates.mean()
        excess_dropout = max(0, rates.mean() - 0.55)
        added = {
            "phase": phase,
            "state": "complete",
            **dict(zip(self.sites, rates, strict=True)),
            "seed": seed,
            "objective.score": self.score,
            "epochs_run": 10,
            "command": f"dropsweep {len(self.rows)}",
            "train_loss": train_loss,
            "test_loss": loss,
            "gap": loss - train_loss,
            "train_score": 0.99,
            "test_score": 0.9 - 0.5 * excess_dropout**2,
            **cells,
        }
        if self.score:
            added |= {
                "finished_test_loss": finished_loss,
                "finished_test_score": added["test_score"],
            }
            added |= {"finished_epoch": 10, "temperature": 1.0}
        self.rows.append(added)
        return added

    def _excess(self, rates):
        return self.overconfidence * (1 - rates.mean() / 0.8)

    def confirm(self, role, rates):
        # What this setting does to each example, whatever the seed.
        effects = self.random.normal(0, 0.1, self.size)
        if self.groups is not None:
            effects = effects[self.groups]
        score_cost = self.score_cost if rates.any() else 0.0
        split = "holdout" if self.holdout else "test"

        for seed in range(1000, 1000 + self.seeds):
            added = self.add("confirm", rates, seed, role=str(role))
            losses = added["test_loss"] + effects + self.random.normal(0, 0.05, self.size)
            scores = added["test_score"] - score_cost + self.random.normal(0, 0.01, self.size)
            added[f"{split}_loss"] = losses.mean()
            added[f"{split}_score"] = scores.mean()
            examples = Examples(losses, scores, self.groups)
            if self.score:
                finished_losses = losses - self._excess(rates)
                added[f"finished_{split}_loss"] = finished_losses.mean()
                added[f"finished_{split}_score"] = scores.mean()
                examples = replace(examples, finished_loss=finished_losses, finished_score=scores)
            if self.by_example:
                self.examples[len(self.rows) - 1] = examples

    def decision(self, **rule):
        current = None
        if self.current:
            current = Setting(dict(zip(map(key_of_column, self.sites), self.current, strict=True)))
        return decision_of(self.rows, current=current, **rule)

    def finding(self, **rule):
        return Finding(Confirmation(self.decision(**rule), self.examples), manifest=None)

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        table(self.rows).to_csv(folder / "results.csv", index=False)
        for trial, examples in self.examples.items():
            Folder(folder).reserve_number(trial)
            Folder(folder).trial(trial).save(TrialResult(State.COMPLETE, examples=examples))
        return folder

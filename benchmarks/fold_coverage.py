"""With folds, does the interval of `gain` cover the gain on new rows, and how narrow is it?

Each draw takes a small table from a large public one, the pool. As in a sweep, the best of some
rates is chosen on one seed, and confirmed against no dropout on three more. The truth is the gain
on rows of the pool that were not drawn, for models of two further seeds. Some draws are repeated
with one split, to compare the widths.

    python benchmarks/fold_coverage.py [--draws N]    # the tables: see public_tables.py
"""

import argparse
import io
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from public_tables import POOLS

from dropsweep.config.data_schema import TableConfig
from dropsweep.config.schema import AdamConfig, Config
from dropsweep.core.trial import Phase, Record
from dropsweep.data.encoders import Encoder
from dropsweep.data.sources import prepare
from dropsweep.storage.folder import Folder
from dropsweep.trainers.builtin.building import model_with_weights
from dropsweep.trainers.builtin.committee import weights_by_model
from dropsweep.trainers.builtin.losses import mean_loss
from dropsweep.trainers.builtin.trainer import BuiltinTrainer
from dropsweep.trainers.interface import Request
from dropsweep.verdict.paired_runs import Aspect, PairedRuns

EPOCHS_BY_ROWS = {200: 30, 2000: 12}
MODEL = {"_target_": "dropsweep.models.MLP", "hidden": [64, 64]}
NO_DROPOUT = (0.0, 0.0)
SEARCHED = [(0.1, 0.0), (0.0, 0.3), (0.2, 0.2), (0.5, 0.4)]
SEARCH_SEED = 0
CONFIRM_SEEDS = (1000, 1001, 1002)  # the first look's, and so the hardest case
TRUTH_SEEDS = (2000, 2001)
NEW_ROWS = 6000
DRAWS_FOR_EACH_WITH_ONE_SPLIT = 3


@dataclass(frozen=True)
class SmallSweep:
    trainer: BuiltinTrainer
    config: Config
    folder: Path

    @classmethod
    def of(cls, file, epochs, folds):
        data = TableConfig("csv", path=str(file), target="y", folds=folds)
        optimizer = AdamConfig("adam", lr=None, beta2=None)
        config = Config(
            trainer={}, model=MODEL, data=data, optimizer=optimizer, epochs=epochs, device="cpu"
        )
        trainer = BuiltinTrainer(prepare(data, instantiate=None), score="auto")
        return cls(trainer, trainer.settle(config), file.parent)

    def train(self, rates, seed, **asked):
        model = MODEL | dict(zip(("dropout1", "dropout2"), rates, strict=True))
        request = Request(
            folder=self.folder,
            slot=0,
            opened_on="cpu",
            after_epoch=lambda epoch: False,
            still_waiting=lambda: None,
            sweep_folder=Folder(self.folder),
            **asked,
        )
        return self.trainer.train(replace(self.config, model=model, seed=seed), request)

    def best_rates(self):
        results = {rates: self.train(rates, SEARCH_SEED) for rates in SEARCHED}
        return min(SEARCHED, key=lambda rates: results[rates].metrics.finished_test_loss)

    def gain_of(self, rates):
        records = []
        examples = []
        for setting in (NO_DROPOUT, rates):
            for seed in CONFIRM_SEEDS:
                result = self.train(setting, seed, scores_holdout=True)
                record = Record("", len(records), Phase.CONFIRM, result.state, seed, values={})
                records.append(replace(record, metrics=result.metrics))
                examples.append(result.examples)
        return PairedRuns(records, examples, is_finished=True).gain_in(Aspect.LOSS)

    def losses_on(self, rows, rates):
        """The mean loss of the folds' models, and the loss of their average."""
        by_seed = []
        for seed in TRUTH_SEEDS:
            weights = self.train(rates, seed, keeps_weights=True).finished_weights
            by_seed.append(losses_of(weights, rows))
        return np.mean(by_seed, axis=0)


@torch.no_grad()
def losses_of(weights, rows):
    encoder = Encoder.load(weights.inputs)
    targets = rows["y"].to_numpy()
    if encoder.classes:
        targets = pd.Index(encoder.classes).get_indexer(targets)
    targets = torch.from_numpy(encoder.target.transform(targets))

    inputs = encoder.transform(rows)
    states = weights_by_model(torch.load(io.BytesIO(weights.packed)), len(inputs))
    outputs = []
    for its_inputs, state in zip(inputs, states, strict=True):
        model = model_with_weights(MODEL, encoder.shape, len(encoder.classes) or 1, state).eval()
        outputs.append(model(torch.from_numpy(its_inputs)) / weights.inputs.get("temperature", 1))
    of_folds = np.mean([float(mean_loss(each, targets)) for each in outputs])
    of_average = float(mean_loss(torch.stack(outputs).mean(dim=0), targets))
    return of_folds, of_average


def measure_draw(pool, n_rows, draw, file):
    shuffled = pool.sample(frac=1, random_state=n_rows + draw)
    shuffled[:n_rows].to_parquet(file, index=False)
    new_rows = shuffled[n_rows : n_rows + NEW_ROWS]

    sweep = SmallSweep.of(file, EPOCHS_BY_ROWS[n_rows], folds="auto")
    rates = sweep.best_rates()
    gain = sweep.gain_of(rates)
    low, high = gain.interval()
    ratios = sweep.losses_on(new_rows, rates) / sweep.losses_on(new_rows, NO_DROPOUT)
    truth, truth_of_average = 1 - ratios
    row = {
        "covered": low <= truth <= high,
        "overstated": truth < low,
        "average covered": low <= truth_of_average <= high,
        "bias": gain.size - truth,
        "width": high - low,
    }
    if draw % DRAWS_FOR_EACH_WITH_ONE_SPLIT == 0:
        one_split = SmallSweep.of(file, EPOCHS_BY_ROWS[n_rows], folds=0)
        holdout_low, holdout_high = one_split.gain_of(rates).interval()
        row["times narrower"] = (holdout_high - holdout_low) / (high - low)
    return row


def print_summary(rows):
    """Shares and the bias are means, and widths are medians."""
    results = pd.DataFrame(rows)
    ways = dict.fromkeys(["covered", "overstated", "average covered", "bias"], "mean")
    ways |= dict.fromkeys(["width", "times narrower"], "median")
    summary = results.groupby(["pool", "rows"], sort=False).agg(ways)
    summary.loc[("all", ""), :] = results.agg(ways)
    print(summary.round(3).to_string(), flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--draws", type=int, default=50)
    options = parser.parse_args()
    pools = {name: table.load() for name, table in POOLS.items()}
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DROPSWEEP_CACHE"] = scratch
        for draw in range(options.draws):
            for name, pool in pools.items():
                for n_rows in EPOCHS_BY_ROWS:
                    file = Path(scratch, f"{len(rows)}.parquet")
                    row = {"pool": name, "rows": n_rows} | measure_draw(pool, n_rows, draw, file)
                    print(row, flush=True)
                    rows.append(row)
    print_summary(rows)


if __name__ == "__main__":
    main()

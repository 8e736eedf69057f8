import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from simulation import SMALL_SWEEP, Simulation, manifest_with, save_tables
from support import ROOT, table

from dropsweep import select_winner
from dropsweep.storage.manifest import DataFacts
from dropsweep.verdict.analysis import analyse
from dropsweep.verdict.verdict_file import verdict_of


def test_conditions_follow_the_manifest_and_json_has_no_nan(tmp_path):
    sweep = Simulation(gain=0.3, by_example=False)
    rows = []
    for size in (100, 900):
        rows += [each | {"data.train_size": size, "train_loss": np.nan} for each in sweep.rows]
    table(rows).to_csv(tmp_path / "results.csv", index=False)
    data = [DataFacts({"data.train_size": size}) for size in ("900", "100")]
    manifest_with(data=data).save(tmp_path)

    (analysis,) = analyse(tmp_path / "results.csv")
    stored = json.dumps(verdict_of(analysis), allow_nan=False)
    first, second = json.loads(stored)["conditions"]
    assert first["condition"] == {"data.train_size": 900}
    assert second["condition"] == {"data.train_size": 100}
    assert first["recommendation"] == "undecided"
    assert first["model"] == "best_loss"
    assert first["changes"]["winner"]["gap"] is None


def test_a_bare_frame_of_format_1_has_the_rule_of_its_time():
    winner = select_winner(pd.read_csv(ROOT / "tests/format_1/results.csv")).iloc[0]
    assert winner["dropout1"] == pytest.approx(0.36)
    assert winner["floor"] == pytest.approx(0.606)


def test_a_bare_frame_brings_its_own_rule(tmp_path):
    rule = {"objective.name": "accuracy", "objective.tolerance": 0.03}
    save_tables(tmp_path, [each | rule for each in SMALL_SWEEP])
    results = pd.read_csv(tmp_path / "results.csv")
    assert select_winner(results)["dropout1"].item() == 0.1
    assert select_winner(results, objective="gap")["dropout1"].item() == 0.7


def test_the_verdict_needs_no_heavy_library():
    heavy = {"matplotlib", "torch", "sklearn", "scipy.stats"}
    probe = f"import sys, dropsweep.verdict.verdict_file; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"

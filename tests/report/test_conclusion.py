import json
import re

import numpy as np
import pytest
from simulation import SMALL_SWEEP, Simulation, save_tables
from support import references, row

from dropsweep.report.conclusion import conclude, report
from dropsweep.report.plain_text import plain_lines
from dropsweep.verdict.analysis import analyse
from dropsweep.verdict.verdict_file import verdict_of

# A training function may leave out any of these groups.
OPTIONAL_MEASURES = (
    ["train_loss", "gap"],
    ["test_score", "holdout_score"],
    ["holdout_loss"],
    ["holdout_score"],
)


def test_only_the_end_of_a_sweep_writes_the_verdict(tmp_path, capsys):
    sweep = Simulation(gain=0.3)
    conclude(sweep.save(tmp_path))
    assert capsys.readouterr().out.lstrip().startswith("Verdict: Use about")

    stored = (tmp_path / "verdict.json").read_text()
    verdict = json.loads(stored)
    assert list(verdict) == [
        "recommendation",
        "params",
        "score",
        "gain",
        "gain_over_current",
        "beats_guessing",
        "changes",
    ]
    assert verdict["recommendation"] == "best_loss"
    assert verdict["score"] == "accuracy"
    best_loss = sweep.finding().decision.best_loss.setting
    rates = {key: best_loss[key] for key in ("model.dropout1", "model.dropout2")}
    assert verdict["params"] == pytest.approx(rates | {"checkpoint": "best"})
    gain = verdict["gain"]
    assert 0.2 < gain["low"] < gain["share"] < gain["high"] < 0.35
    assert verdict["gain_over_current"] is None
    assert list(verdict["changes"]) == ["winner", "best_loss"]
    loss = verdict["changes"]["best_loss"]["loss"]
    assert loss["low"] < loss["change"] < loss["high"] < 0

    report(tmp_path, tolerance=0.5, objective="test_loss")
    assert (tmp_path / "verdict.json").read_text() == stored


def test_another_tolerance_and_a_comparison_need_only_the_tables(tmp_path, capsys):
    save_tables(tmp_path / "a", sweep="first")
    save_tables(tmp_path / "b", references(gap=0.05) + SMALL_SWEEP[3:], sweep="second")
    report(tmp_path / "a", tolerance=0.03)
    assert re.search(r"winner.* 5 +dropout1=0.7 dropout2=0.6", capsys.readouterr().out)
    assert len(list(tmp_path.glob("a/figures/*.png"))) == 5

    report([tmp_path / "a", tmp_path / "b"])
    overview, _, _ = (tmp_path / "comparison.html").read_text().partition("</table>")
    assert re.search(r"first.*dropout1=0\.5.*second.*Keep no dropout", overview, re.DOTALL)


@pytest.mark.parametrize(("n_sites", "n_maps"), [(1, 0), (5, 1)])
def test_any_number_of_sites_under_any_name(tmp_path, capsys, n_sites, n_maps):
    sites = [f"trainer.drop_{name}" for name in "abcde"[:n_sites]]
    sweep = Simulation(gain=0.3, trials=40, sites=sites, score=None)
    for each in sweep.rows:
        each |= dict.fromkeys(["train_loss", "gap", "test_score", "holdout_score"], np.nan)
    report(sweep.save(tmp_path))

    verdict, *rest = capsys.readouterr().out.strip().splitlines()
    assert verdict.startswith("Verdict: Use about")
    assert all(f"{site}=" in verdict for site in sites)
    assert not re.search(r"\bnan\b|dropout1|accuracy", " ".join(rest))
    images = re.findall(r"base64,([^\"]+)", (tmp_path / "report.html").read_text())
    assert len(set(images)) == len(images) == 2 + n_maps


def test_control_characters_do_not_reach_the_terminal(tmp_path, capsys):
    failed = row("search", 0.3, 0.9, 0, 0, state="failed", error="\x1b[2J")
    report(save_tables(tmp_path, [*references(), failed]))
    assert "1 x \\x1b[2J" in capsys.readouterr().out


def ragged(sweep):
    """A simulated sweep that was cut short, broke here and there, and lacks some measures."""
    random = sweep.random
    lacking = []
    for names in OPTIONAL_MEASURES:
        if random.random() < 0.25:
            lacking += names
    share_broken = random.choice([0, 0.3, 0.9])
    n_rows = random.integers(1, 2 * len(sweep.rows))

    sweep.rows = sweep.rows[:n_rows]
    for each in sweep.rows:
        each |= dict.fromkeys(lacking, np.nan)
        if random.random() < share_broken:
            each["state"] = random.choice(["pruned", "diverged", "failed"])
            each |= dict.fromkeys(["train_loss", "gap"], np.nan)
            if each["state"] != "pruned":
                each |= dict.fromkeys(["test_loss", "test_score"], np.nan)
    return sweep


def test_any_ragged_sweep_has_a_summary_and_a_verdict(tmp_path):
    for seed in range(12):
        score = "auc" if seed % 2 else None
        sweep = ragged(Simulation(seed, gain=0.3, trials=seed % 7, size=50, score=score))
        (analysis,) = analyse(sweep.save(tmp_path / str(seed)) / "results.csv")
        assert not re.search(r"\b(nan|None)\b", " ".join(plain_lines(analysis)))
        assert "NaN" not in json.dumps(verdict_of(analysis))

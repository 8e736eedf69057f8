import json
import os
import re
import shutil
import subprocess
from html import escape

import numpy as np
import pandas as pd
import pytest
from support import ROOT, references, row, table

from dropsweep import DropsweepError, plots, select_winner
from dropsweep.report.conclusion import report, write_report
from dropsweep.report.summary import summarise
from dropsweep.verdict.findings import analyse, verdict_of

MARKUP = "<img src=x onerror=document.title=1></script>$\\bad{$"
CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
ROWS = [
    *references(),
    row("search", 0.5, 0.4, 0.12, 0.875),
    row("search", 0.1, 0.2, 0.18, 0.885),
    row("search", 0.7, 0.6, 0.08, 0.86),
    row("search", 0.3, 0.9, 0, 0, state="failed", error=MARKUP),
]


def history(sweep="made up"):
    epochs = [
        {"trial": trial, "epoch": epoch, "test_loss": trial + 1 / epoch}
        for trial in range(6)
        for epoch in (1, 2)
    ]
    return pd.DataFrame(epochs).assign(
        sweep=sweep, running_train_loss=0.5, running_train_acc=0.8, test_acc=0.7
    )


def saved(folder, sweep="made up", rows=ROWS):
    folder.mkdir(exist_ok=True)
    table(rows, sweep).to_csv(folder / "results.csv", index=False)
    history(sweep).to_csv(folder / "history.csv", index=False)
    return folder


def drawn(figure, label):
    axes = figure.axes[0]
    (artist,) = [
        artist for artist in [*axes.collections, *axes.lines] if artist.get_label() == label
    ]
    return (artist.get_offsets() if artist in axes.collections else artist.get_xydata()).tolist()


def test_the_plots_show_the_rules_numbers():
    results = table(ROWS)
    gap_map = plots.gap_map(results)
    assert [drawn(gap_map, label) for label in ("winner", "below the floor", "failed")] == [
        [[0.5, 0.4]],
        [[0.7, 0.6]],
        [[0.3, 0.9]],
    ]
    tradeoff = plots.tradeoff(results)
    assert drawn(tradeoff, "Pareto front") == [[0.86, 0.08], [0.875, 0.12], [0.885, 0.18]]
    assert drawn(tradeoff, "floor")[0][0] == pytest.approx(0.87)
    assert [gap for _, gap in drawn(plots.search_progress(results), "best so far")] == [0.12] * 3
    curves = plots.learning_curves(results, history())
    assert (drawn(curves, "no dropout, test"), drawn(curves, "winner, test")) == (
        [[1, 2], [2, 1.5]],
        [[1, 4], [2, 3.5]],
    )
    assert drawn(plots.effect(results, "dropout2"), "winner") == [[0.4, 0.12]]
    assert drawn(plots.training(history(), 2), "test loss") == [[1, 3], [2, 2.5]]
    assert gap_map._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(DropsweepError, match="Filter it first"):
        plots.gap_map(pd.concat([results, table(ROWS, "another")]))


def test_another_tolerance_and_a_comparison_need_only_the_tables(tmp_path, capsys):
    saved(tmp_path / "a", "first")
    saved(tmp_path / "b", "second", references(0.05) + ROWS[3:])
    report(tmp_path / "a", tolerance=0.03)
    assert re.search(r"winner.* 5 +dropout1=0.7 dropout2=0.6", capsys.readouterr().out)
    assert len(list(tmp_path.glob("a/figures/*.png"))) == 5
    report([tmp_path / "a", tmp_path / "b"])
    overview = (tmp_path / "comparison.html").read_text().partition("</table>")[0]
    assert re.search(r"first.*dropout1=0\.5.*second.*keep no dropout", overview, re.DOTALL)


def test_frames_from_a_bare_read_csv_bring_their_own_rule(tmp_path):
    old = pd.read_csv(ROOT / "tests/format_1/results.csv")
    assert select_winner(old)[["dropout1", "floor"]].iloc[0].tolist() == pytest.approx(
        [0.36, 0.606]
    )
    assert drawn(plots.tradeoff(old), "floor")[0][0] == pytest.approx(0.606)
    assert (
        len(
            drawn(plots.training(pd.read_csv(ROOT / "tests/format_1/history.csv")), "test accuracy")
        )
        == 20
    )
    rule = {"objective.name": "accuracy", "objective.tolerance": 0.03}
    new = pd.read_csv(saved(tmp_path, rows=[each | rule for each in ROWS]) / "results.csv")
    assert [select_winner(new, objective=name)["dropout1"][0] for name in (None, "gap")] == [
        0.1,
        0.7,
    ]


def test_the_fitted_curve_follows_the_landscape(simulate):
    results = table(simulate(gain=0.3, trials=30, sites=("model.drop",)).rows)
    figure = plots.gap_map(results)
    rates, losses = figure.axes[1].lines[0].get_data()
    assert losses == pytest.approx(1 - 0.3 * (1 - (rates / 0.4 - 1) ** 2), abs=0.02)


@pytest.mark.parametrize(("count", "maps"), [(1, 0), (5, 1)])
def test_any_number_of_sites_under_any_name(simulate, tmp_path, capsys, count, maps):
    sites = [f"trainer.drop_{name}" for name in "abcde"[:count]]
    sweep = simulate(gain=0.3, trials=40, sites=sites, score=None)
    for each in sweep.rows:
        each |= dict.fromkeys(["train_loss", "gap", "test_score", "holdout_score"], np.nan)
    report(sweep.save(tmp_path))
    verdict, *rest = capsys.readouterr().out.strip().splitlines()
    assert verdict.startswith("Verdict: Use about") and all(f"{site}=" in verdict for site in sites)
    assert not re.search(r"\bnan\b|dropout1|accuracy", " ".join(rest))
    images = re.findall(r"base64,([^\"]+)", (tmp_path / "report.html").read_text())
    assert len(set(images)) == len(images) == 2 + maps


def test_control_characters_do_not_reach_the_terminal(tmp_path, capsys):
    report(
        saved(
            tmp_path,
            rows=[*references(), row("search", 0.3, 0.9, 0, 0, state="failed", error="\x1b[2J")],
        )
    )
    assert "1 x \\x1b[2J" in capsys.readouterr().out


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_renders_offline_sorts_and_keeps_markup_as_text(tmp_path):
    rows = [
        each | {"model.kind": MARKUP if index == 3 else "plain"} for index, each in enumerate(ROWS)
    ]
    _, page = write_report(saved(tmp_path, MARKUP, rows))
    assert not re.search(r"""(src|href)=["'](?!data:)""", page.read_text())
    probe = """<script>addEventListener("load", () => {
        const heading = [...document.querySelectorAll(".sortable th")].find((th) => th.textContent === "gap");
        heading.querySelector("button").click();
        document.body.dataset.order = [...heading.closest("table").tBodies[0].rows].map((r) => r.cells[0].textContent);
        document.body.dataset.shown = [...document.images].map((image) => image.naturalWidth > 0);
    })</script>"""
    page.write_text(page.read_text() + probe)
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
        "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0),
    ]  # fmt: skip
    dom = subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert 'data-order="5,3,4,0,1,2,6" data-shown="true,true,true,true,true"' in dom
    assert f"<h1>{escape(MARKUP)}</h1>" in dom
    assert f"1 x {escape(MARKUP)}</pre>" in dom


def ragged(sweep):
    """A simulated sweep that was cut short, broke here and there, and lacks some measures."""
    random = sweep.random
    lacking = [
        names
        for names in (
            ["train_loss", "gap"],
            ["test_score", "holdout_score"],
            ["holdout_loss"],
            ["holdout_score"],
        )
        if random.random() < 0.25
    ]
    breaking, rows = random.choice([0, 0.3, 0.9]), []
    for each in sweep.rows[: random.integers(1, 2 * len(sweep.rows))]:
        each = each | {name: np.nan for names in lacking for name in names}
        if random.random() < breaking:
            each["state"] = random.choice(["pruned", "diverged", "failed"])
            each |= dict.fromkeys(
                ["train_loss", "gap", *["test_loss", "test_score"] * (each["state"] != "pruned")],
                np.nan,
            )
        rows.append(each)
    sweep.rows = rows
    return sweep


def test_any_ragged_sweep_has_a_summary_and_a_verdict(simulate, tmp_path):
    for seed in range(12):
        sweep = ragged(
            simulate(seed, gain=0.3, trials=seed % 7, size=50, score=[None, "auc"][seed % 2])
        )
        (analysis,) = analyse(sweep.save(tmp_path / str(seed)) / "results.csv")
        assert not re.search(r"\b(nan|None)\b", " ".join(summarise(analysis)))
        assert "NaN" not in json.dumps(verdict_of(analysis))

import os
import re
import shutil
import subprocess
from html import escape

import pandas as pd
import pytest
from support import references, row, table

from dropsweep import DropsweepError, plots
from dropsweep.report.conclusion import write_report

MARKUP = "<img src=x onerror=document.title=1></script>$\\bad{$"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
ROWS = [
    *references(),
    row("search", 0.5, 0.4, 0.12, 0.875),
    row("search", 0.1, 0.2, 0.18, 0.885),
    row("search", 0.7, 0.6, 0.08, 0.86),
    row("search", 0.3, 0.9, 0, 0, state="failed", error=MARKUP),
]


def history(sweep="made up"):
    epochs = [
        {"trial": trial, "epoch": epoch, "test_loss": trial + 1 / epoch} for trial in range(6) for epoch in (1, 2)
    ]
    return pd.DataFrame(epochs).assign(sweep=sweep, running_train_loss=0.5, running_train_acc=0.8, test_acc=0.7)


def saved(folder, sweep="made up", rows=ROWS):
    folder.mkdir(exist_ok=True)
    table(rows, sweep).to_csv(folder / "results.csv", index=False)
    history(sweep).to_csv(folder / "history.csv", index=False)
    return folder


def drawn(figure, label):
    axes = figure.axes[0]
    (artist,) = [artist for artist in [*axes.collections, *axes.lines] if artist.get_label() == label]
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
    assert drawn(tradeoff, "accuracy floor")[0][0] == pytest.approx(0.87)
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


def test_another_tolerance_and_a_comparison_need_only_the_tables(cli):
    saved(cli.folder / "a", "first")
    saved(cli.folder / "b", "second", references(0.05) + ROWS[3:])
    assert "dropout1=0.7 dropout2=0.6 leads" in cli.run("report", "a", "--tolerance", "0.03").stdout
    assert len(list(cli.folder.glob("a/figures/*.png"))) == 4
    cli.run("report", "a", "b")
    overview = (cli.folder / "comparison.html").read_text().partition("</table>")[0]
    assert re.search(r"first.*dropout1=0\.5.*second.*No dropout", overview, re.DOTALL)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_renders_offline_sorts_and_keeps_markup_as_text(tmp_path):
    rows = [each | {"model.kind": MARKUP if index == 3 else "plain"} for index, each in enumerate(ROWS)]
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

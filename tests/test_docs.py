"""The manual's examples run as written."""

import re
import shlex
from contextlib import chdir

import pandas as pd
from support import ROOT

from dropsweep.api import running


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_worked_analysis(cli, monkeypatch):
    def run_sweep(overrides):
        cli.run("-m", *overrides, "hydra.sweep.dir=out")
        return cli.out

    monkeypatch.setattr(running, "run_sweep", run_sweep)
    monkeypatch.chdir(cli.folder)
    names = {}
    for block in blocks("analysis.md", "python"):
        exec(block, names)
    assert names["winners"]["data.train_size"].tolist() == [500, 2000]
    assert (names["gaps"][0.6] < names["gaps"][0.0]).all()
    assert (cli.folder / "tradeoff.png").stat().st_size > 10_000


def test_from_a_file_to_predictions(cli):
    make_table, sweep, predict = map(shlex.split, blocks("own-data.md", "bash")[:3])
    with chdir(cli.folder):
        exec(make_table[2], {})
    cli.run(*sweep[1:], "sweep.n_points=4", "confirm.seeds=2")
    cli.run(*predict[1:])
    predictions = pd.read_csv(cli.folder / "predictions.csv")
    assert list(predictions) == ["prediction", "probability_benign", "probability_malignant"]
    assert predictions["prediction"].tolist() == ["malignant"] * 4 + ["benign"]


def test_the_tutorials_plot(cli, fake, monkeypatch):
    cli.run(
        *shlex.split(blocks("tutorial.md", "bash")[1])[1:],
        "epochs=3",
        "sweep.n_points=4",
        "confirm.seeds=0",
    )
    monkeypatch.chdir(cli.folder)
    names = {}
    exec(blocks("tutorial.md", "python")[0], names)
    assert [len(line.get_xdata()) for line in names["axes"].lines] == [7, 7]


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / name if name else page).read_text()
            headings = [
                re.sub(r"[^\w -]", "", line).lower().replace(" ", "-")
                for line in re.findall(r"(?m)^#+ (.*)", text)
            ]
            assert not anchor or anchor in headings, f"{page.name}: {name}#{anchor}"

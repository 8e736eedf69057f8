"""What the engine decides, with a trainer that makes its results up."""

import json
import shlex
import shutil
import time
from types import SimpleNamespace

import pytest
from fakes import more_dropout_less_gap
from omegaconf import OmegaConf
from support import OWN_MODELS, QUICK

import dropsweep
from dropsweep.core.winner import decide_each_condition
from dropsweep.engine import claims
from dropsweep.storage.folder import Folder

FAKE = [*QUICK, "epochs=4", "sweep=random"]


def verdict(cli, folder="out"):
    return json.loads((cli.folder / folder / "verdict.json").read_text())


def test_a_bare_sweep_starts_at_the_configs_rates_and_trains_nothing_twice(cli, fake):
    done = cli.run("-m", "hydra.sweep.dir=out", "sweep.n_points=7")
    assert "Sites: searching dropout1, dropout2; not searched: dropout0=0" in done.stdout
    assert cli.results("search")[["dropout1", "dropout2"]].iloc[0].tolist() == [0.2, 0.5]
    # The config's own rates have the lowest loss, so they need no runs of their own.
    confirmed_roles = ("reference", "early_stop", "winner", "best_loss")
    assert cli.results("confirm")["role"].value_counts().to_dict() == dict.fromkeys(
        confirmed_roles, 3
    )
    # Two of the reference's three runs are confirmations as well.
    assert len(fake.trained) == len(set(map(repr, fake.trained))) == 3 + 7 + 9 - 2
    answer = verdict(cli)
    assert answer["recommendation"] == "current"
    assert answer["gain_over_current"]["share"] == 0
    assert answer["params"] == {"model.dropout1": 0.2, "model.dropout2": 0.5, "checkpoint": "best"}
    sites = {"model.dropout0": 0.0, "model.dropout1": 0.2, "model.dropout2": 0.5}
    assert (cli.out / "recommended/weights.pt").read_text() == repr((sites, 1000))
    assert dropsweep.load(cli.out).verdict == answer


def test_one_set_of_runs_serves_two_roles_and_no_winner_is_still_confirmed(cli, fake):
    cli.run(*QUICK, "sweep=grid", "model.dropout1=0,0.2", "model.dropout2=0.1", "confirm.seeds=2")
    assert set(cli.results("confirm")["role"]) == {"reference", "early_stop", "winner"}
    fake.outcome = lambda config: (0.3, 0.4 + sum(config.sites.values()), 0.9)
    cli.run(*FAKE, "sweep.n_points=2", "confirm.seeds=3", "hydra.sweep.dir=none")
    assert set(cli.results("confirm", "none")["role"]) >= {"reference", "early_stop", "best_loss"}
    assert "winner" not in set(cli.results("confirm", "none")["role"])
    assert verdict(cli, "none")["recommendation"] == "reference"


@pytest.mark.parametrize("rates", ["0.002,0.3", "tag(log,interval(0.002,0.4))"])
def test_a_better_learning_rate_is_not_credited_to_dropout(cli, fake, rates):
    fake.outcome = lambda config: (
        0.2,
        0.4 + 0.01 / config.optimizer.lr**0.5 + 0.02 * sum(config.sites.values()),
        0.9,
    )
    arguments = [
        "-m",
        "optimizer=adam",
        "sweep.n_points=6",
        "confirm.seeds=3",
        f"optimizer.lr={rates}",
    ]
    cli.run(*arguments, "hydra.sweep.dir=out")
    assert (
        verdict(cli)["recommendation"] == "reference"
        and verdict(cli)["params"]["optimizer.lr"] > 0.2
    )
    assert cli.results("reference").groupby("optimizer.lr").size().max() == 3


def test_the_order_of_a_list_never_matters(cli, fake):
    orders = {
        "out": ["optimizer.lr=0.002,0.3", "seed=0,1"],
        "other": ["optimizer.lr=0.3,0.002", "seed=1,0"],
    }
    for folder, lists in orders.items():
        cli.run(*FAKE, *lists, "sweep.n_points=3", "confirm.seeds=2", f"hydra.sweep.dir={folder}")
    tables = [cli.results(folder=folder).drop(columns=["sweep", "seconds"]) for folder in orders]
    assert tables[0].equals(tables[1]) and verdict(cli) == verdict(cli, "other")
    cli.run(*FAKE, *orders["other"], "sweep.n_points=4")
    assert len(cli.results("search")) == 8


def test_groups_and_conditions_may_resume_in_another_order(cli, fake):
    cli.run(*FAKE, "optimizer=sgd,adam", "data.train_size=10,20", "sweep.n_points=1")
    cli.run(*FAKE, "optimizer=adam,sgd", "data.train_size=20,10", "sweep.n_points=2")
    assert cli.results("search").groupby("data.train_size").size().tolist() == [2, 2]


@pytest.mark.parametrize("sites", [["dropout0"], [f"dropout{index}" for index in range(5)]])
def test_one_site_or_five(cli, fake, sites):
    cli.run(
        *QUICK,
        "model.hidden=[8,8,8,8]",
        f"sweep.sites=[{','.join(sites)}]",
        "sweep.n_points=7",
        "confirm.seeds=2",
        figures=True,
    )
    columns = [site if site in ("dropout1", "dropout2") else f"model.{site}" for site in sites]
    assert (cli.results("search")[columns].nunique() >= 5).all()
    assert not cli.results("reference")[[*columns, "dropout1", "dropout2"]].any(axis=None)
    assert (cli.out / "figures/effects.png").exists()
    assert (cli.out / "figures/gap_map.png").exists() == (len(sites) > 1)
    assert set(verdict(cli)["params"]) >= {f"model.{site}" for site in sites}


@pytest.mark.parametrize(
    ("overrides", "searched", "in_reference"),
    [
        (
            [],
            ["attn_dropout", "mlp_dropout"],
            {"attn_dropout": 0, "mlp_dropout": 0, "p": 0.3, "lr_drop_factor": 0.5},
        ),
        (
            ["+model.attn_dropout=0.4", "model.mlp_dropout=0.4"],
            ["attn_dropout"],
            {"mlp_dropout": 0},
        ),
        (["sweep.sites=[p]"], ["p"], {"attn_dropout": 0, "mlp_dropout": 0, "p": 0}),
        (["sweep.fixed=[mlp_dropout]"], ["attn_dropout"], {"attn_dropout": 0, "mlp_dropout": 0.2}),
        (
            ["model._target_=moody.third_rate"],
            ["dropout1", "dropout2"],
            {"dropout1": 0, "drop_path": 0},
        ),
    ],
)
def test_a_users_rates_are_found_by_name_and_all_are_off_in_the_reference(
    cli, fake, overrides, searched, in_reference
):
    cli.run(*FAKE, *OWN_MODELS, "model._target_=moody.three_rates", *overrides, "sweep.n_points=3")
    reference, *others = (config.model for config in fake.trained[2:])
    assert [name for name in reference if len({model[name] for model in others}) > 1] == searched
    assert reference.items() >= in_reference.items()
    (decision,) = decide_each_condition(Folder(cli.out).records())
    assert decision.reference.n_seeds == 3
    assert ("dropout1" in cli.results()) == ("dropout1" in searched)


def test_an_interpolation_ties_two_rates(cli, fake):
    cli.run(*FAKE, "model.dropout2=${model.dropout1}", "sweep.n_points=3")
    rows = cli.results()
    assert rows["dropout1"].equals(rows["dropout2"])
    assert rows["dropout1"].nunique() == 4
    assert "model.dropout2: was ${model.dropout1}, is now 0.2" in cli.refusal(
        *FAKE, "model.dropout2=0.2"
    )


def test_after_a_lost_table_the_winners_files_are_still_its_own(cli, fake):
    arguments = [*QUICK, "hydra.sweeper.n_trials=1", "objective.tolerance=0.5"]
    cli.run(*arguments)
    before = {path: path.read_bytes() for path in (cli.out / "winner").rglob("*.*")}
    (cli.out / "results.csv").unlink()
    cli.run(*arguments)
    assert {path: path.read_bytes() for path in before} == before
    assert b"0.2" in before[cli.out / "winner/weights.pt"]
    for lost in ("winner", "trials"):
        shutil.rmtree(cli.out / lost)
    cli.run(*arguments)
    assert {path: path.read_bytes() for path in before} == before


def test_a_replay_leaves_the_saved_models_as_they_are(cli, fake):
    arguments = [*QUICK, "hydra.sweeper.n_trials=2", "confirm.seeds=2", "objective.tolerance=0.5"]
    cli.run(*arguments)
    saved = [cli.out / name / "weights.pt" for name in ("winner", "recommended")]
    for file in saved:
        file.write_bytes(b"as another CPU trained them")
    shutil.rmtree(cli.out / "trials")
    cli.run(*arguments)
    assert [file.read_bytes() for file in saved] == [b"as another CPU trained them"] * 2


def test_a_resume_keeps_what_trained_the_earlier_rows(cli, fake, monkeypatch):
    cli.run(*FAKE, "sweep.n_points=1")
    first = json.loads((cli.out / "sweep.json").read_text())["versions"]
    monkeypatch.setattr("dropsweep.engine.opening.version", lambda package: "99")
    for points in (2, 3):
        cli.run(*FAKE, f"sweep.n_points={points}")
    manifest = json.loads((cli.out / "sweep.json").read_text())
    assert manifest["versions"] == first
    assert [
        (each["first_trial"], each["versions"]["torch"]) for each in manifest["provenance"]
    ] == [
        (0, first["torch"]),
        (4, "99"),
    ]


def test_max_failure_rate_stops_a_sweep_that_fails_now_and_then(cli, fake):
    def every_other(config):
        if len(fake.trained) % 2 == 0:
            raise RuntimeError("flaky")
        return more_dropout_less_gap(config)

    fake.outcome = every_other
    stderr = cli.refusal(*FAKE, "hydra.sweeper.max_failure_rate=0.4")
    assert (
        "3 of 6 trials failed, above max_failure_rate=0.4. The last: RuntimeError: flaky" in stderr
    )
    cli.run(*FAKE, "hydra.sweeper.max_failure_rate=0.6", "sweep.n_points=8")
    assert len(cli.results("search")) == 8


def test_a_silent_controller_loses_its_trial_and_one_that_beats_keeps_it(cli, fake, monkeypatch):
    shared = [
        *QUICK,
        "sweep=grid",
        "model.dropout1=0.1,0.2",
        f"hydra.sweeper.storage=sqlite:///{cli.out}/study.db",
    ]
    shared += ["hydra.sweeper.study_name=ours"]

    def interrupted(config):
        if config.model["dropout1"] == 0.2:
            raise KeyboardInterrupt
        return more_dropout_less_gap(config)

    fake.outcome = interrupted
    cli.refusal(*shared)
    stored = cli.study()
    fake.outcome = more_dropout_less_gap
    clock = [0]
    owner = stored.trials[1].user_attrs["owner"]

    def wait(seconds):
        """The other machine beats for five minutes, and then falls silent."""
        clock[0] += 20
        if clock[0] <= 300:
            stored.set_user_attr(
                f"alive {owner}", {"host": "elsewhere", "pid": 1, "time": clock[0]}
            )

    wait(0)
    monkeypatch.setattr(claims, "time", SimpleNamespace(monotonic=lambda: clock[0], time=time.time))
    monkeypatch.setattr("dropsweep.engine.loop.sleep", wait)
    cli.run(*shared, "hydra.sweep.dir=other")
    assert clock[0] == 300 + claims.PRESUMED_DEAD_SECONDS + 20
    assert cli.results("search", "other")["dropout1"].tolist() == [0.1, 0.2]
    assert stored.trials[1].user_attrs["owner"] != owner


def test_the_time_limit_of_a_sweep_confirms_what_it_has(cli, fake):
    done = cli.run(*QUICK, "timeout.sweep=0.001", "confirm.seeds=2")
    assert (
        "The time is up" in done.stdout
        and len(cli.results("search")) == 1
        and len(cli.results("confirm")) == 6
    )
    assert OmegaConf.load(cli.out / "optimization_results.yaml").best_params
    assert "running or was stopped" not in done.stdout + (cli.out / "report.html").read_text()


def test_a_trial_that_hangs_within_an_epoch_becomes_a_failed_row(cli, fake):
    fake.outcome = lambda config: (
        time.sleep(60) if config.model["dropout1"] == 0.1 else more_dropout_less_gap(config)
    )
    cli.run(*QUICK, "sweep=grid", "model.dropout1=0.1,0.2", "timeout.trial=0.5")
    rows = cli.results("search")
    assert rows["state"].tolist() == ["failed", "complete"]
    assert "timeout.trial=0.5" in rows["error"].iloc[0]


def test_a_preempted_job_leaves_no_row(cli, fake):
    from submitit.core.job_environment import SignalHandler

    fake.outcome = lambda config: SignalHandler(None, None, None)._exit()
    assert cli.run("hydra.run.dir=out", ok=False).returncode == -1
    assert not cli.lines()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("search_a_condition", "suggests 'data.train_size'"),
        ("search_a_stranger", "Unknown key 'optimizer.stranger'"),
        ("search_by_chance", "the same settings, over the same ranges"),
        ("search_and_fail", "failed: KeyError: 'width'"),
    ],
)
def test_a_custom_search_space_that_cannot_work_is_refused(cli, fake, function, message):
    assert message in cli.refusal(
        *FAKE, *OWN_MODELS[:2], f"hydra.sweeper.custom_search_space=moody.{function}"
    )


def test_where_no_dropout_is_best_next_to_none_is_no_candidate(cli, fake):
    fake.outcome = lambda config: (
        0.3,
        0.4 + 0.1 * sum(config.sites.values()),
        0.9 - 0.05 * sum(config.sites.values()),
    )
    cli.run(*QUICK, "sweep.n_points=10")
    assert cli.results("search")[["dropout1", "dropout2"]].max(axis=1).min() >= 0.045


@pytest.mark.parametrize(
    ("searched", "column", "own"),
    [
        ("model.dropout1=0.1,0.3", "dropout1", 0.2),
        ("model.dropout1=interval(0.5,0.9)", "dropout1", 0.2),
        ("optimizer.lr=0.1,0.2", "optimizer.lr", 0.5),
        ("model.hidden=[8,8],[16,16]", "model.hidden", "[256,256]"),
    ],
)
def test_the_configs_own_setting_is_confirmed_even_if_it_is_not_searched(
    cli, fake, searched, column, own
):
    command = [*FAKE, searched, "sweep.n_points=2", "confirm.seeds=2"]
    cli.run(*command)
    assert cli.results().query("role == 'current'")[column].tolist() == [own, own]
    assert verdict(cli)["gain_over_current"] is not None
    n_trained = len(fake.trained)
    cli.run(*command)
    assert len(fake.trained) == n_trained


def test_the_printed_command_goes_on_confirming_in_the_same_folder(cli, fake):
    done = cli.run(*FAKE, "sweep.n_points=3")
    printed = done.stdout.partition("To confirm further: ")[2].splitlines()[0]
    lines = cli.lines()
    cli.run(*shlex.split(printed)[1:])
    assert cli.lines()[: len(lines)] == lines
    assert len(cli.results("search")) == 3
    assert verdict(cli)["recommendation"] != "undecided"

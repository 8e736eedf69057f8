"""Sweeping models as they come: libraries' factories, and rates that are no plain parameters."""

import json
import shlex

import numpy as np
import pytest
import shelf
import torch
from support import QUICK, ROOT
from torch import nn

import dropsweep
from dropsweep.config import usercode
from dropsweep.config.dropout_layers import layer_rates, set_layer_rates
from dropsweep.executors.interface import Executor
from dropsweep.trainers.builtin.building import build_model, model_with_weights

SHELF = str(ROOT / "tests" / "shelf.py")
ALLOW = ["--allow", SHELF, "--allow", "torchvision"]
DATA = ["data=npz", "data.path=images.npz", "epochs=1", "optimizer.lr=0.05"]
IMAGES = np.random.default_rng(0).integers(0, 256, (120, 8, 8), dtype=np.uint8)
SHAPE = (1, 8, 8)
N_CLASSES = 3
ZOO = "shelf.create_model model.model_name"


def model(text):
    return [*ALLOW, "model=custom", *f"model._target_={text}".split()]


@pytest.fixture
def images(cli, monkeypatch):
    monkeypatch.setattr("dropsweep.executors.choice.Workers", lambda slots, jobs: Executor())
    np.savez(cli.folder / "images.npz", x=IMAGES, y=np.arange(len(IMAGES)) % N_CLASSES)


@pytest.mark.parametrize(
    ("text", "own_rates"),
    [
        ("shelf.own_defaults", {"dropout1": 0.05, "dropout2": 0.15}),
        ("shelf.no_defaults", {"dropout1": 0.2, "dropout2": 0.5}),
        ("shelf.in_a_tuple", {"dropouts.0": 0.1, "dropouts.1": 0.3}),
        ("shelf.in_a_tuple model.dropouts=[0.4,0]", {"dropouts.0": 0.4, "dropouts.1": 0}),
        ("shelf.in_a_tuple model.dropouts.1=0.1,0.2", {"dropouts.0": 0.1, "dropouts.1": 0.3}),
        ("shelf.in_a_tuple model.dropouts.1=0.2", {"dropouts.0": 0.1}),
        ("shelf.in_a_dict sweep.fixed=[options.dropout.inputs]", {"options.dropout.hidden": 0.3}),
        (
            "shelf.written_in model.nn_dropout.layer_4=0.1,0.2",
            {"nn_dropout.layer_1": 0.25, "nn_dropout.layer_4": 0.5},
        ),
        ("shelf.partly_written_in", {"dropout": 0.1}),
        (
            "shelf.partly_written_in sweep.sites=[dropout,nn_dropout.layer_4]",
            {"dropout": 0.1, "nn_dropout.layer_4": 0.5},
        ),
        (f"{ZOO}=deep", {"drop_rate": 0, "drop_path_rate": 0.3}),
        (f"{ZOO}=deep model.drop_rate=0", {"drop_path_rate": 0.3}),
        (f"{ZOO}=deep +model.drop_rate=0.1", {"drop_rate": 0.1}),
        (f"{ZOO}=deep sweep.sites=[drop_path_rate]", {"drop_path_rate": 0.3}),
        (f"{ZOO}=deep model.drop_path_rate=0.1,0.2", {"drop_path_rate": 0.3}),
        ("torchvision.models.mobilenet_v3_small", {"dropout": 0.2}),
    ],
)
def test_the_rates_are_searched_and_the_models_own_are_the_current_ones(cli, fake, text, own_rates):
    shown = cli.run(*QUICK, *model(text), "epochs=1", "sweep=random", "sweep.n_points=1").stdout
    searched = shown.partition("Sites: searching ")[2].splitlines()[0].partition(";")[0]
    assert set(searched.split(", ")) == set(own_rates)
    current = json.loads((cli.out / "sweep.json").read_text())["current_setting"]
    assert {name: current[f"model.{name}"] for name in own_rates} == own_rates
    reference, *others = fake.trained
    assert not any(reference.sites.values())
    assert all(other.sites.keys() == reference.sites.keys() for other in others)


def test_a_list_that_is_swept_whole_is_off_in_the_reference(cli, fake):
    lists = "shelf.in_a_tuple model.dropouts=[0.1,0.2],[0.3,0.4]"
    cli.run(*QUICK, *model(lists), "epochs=1", "sweep=grid")
    trained = {tuple(config.model["dropouts"]) for config in fake.trained}
    assert trained == {(0, 0), (0.1, 0.2), (0.3, 0.4)}


def test_a_stored_sweep_does_not_begin_to_search_a_rate_that_it_did_not_know(cli, fake):
    command = [*QUICK, *model(f"{ZOO}=small"), "epochs=1", "sweep=random", "sweep.n_points=1"]
    cli.run(*command, "sweep.sites=[drop_rate]")
    assert "model.drop_path_rate: was null, is now 0.0 to 0.9" in cli.refusal(*command)


@pytest.mark.parametrize(
    "text", [f"{ZOO}=deep", "shelf.written_in", "shelf.in_a_tuple", "shelf.in_a_dict"]
)
def test_a_row_the_saved_experiment_and_predict_all_build_the_same_model(cli, images, text):
    cli.run(*QUICK, *DATA, *model(text), "sweep=random", "sweep.n_points=1")
    results = cli.results()
    searched = cli.results("search").iloc[0]
    reference = cli.results("reference").iloc[0]
    assert searched["running_train_loss"] != reference["running_train_loss"]
    for row in (searched, reference):
        cli.run(*shlex.split(row["command"])[1:], "hydra.run.dir=again")
        assert cli.results(folder="again")["test_loss"].iloc[-1] == row["test_loss"]

    cli.run(*ALLOW, "--config-dir", "out/winner", "experiment=winner", "hydra.run.dir=winner")
    assert cli.results(folder="winner")["test_loss"].item() in results["test_loss"].tolist()
    saved = dropsweep.load(cli.out / "winner", allow=[SHELF]).predict(IMAGES)
    assert saved.equals(dropsweep.load(cli.folder / "winner", allow=[SHELF]).predict(IMAGES))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shelf.for_imagenet", "here [16, 3], but gave [16, 1000]"),
        ("torchvision.models.squeezenet1_1", "takes 3 channel(s), and the images have 1"),
        ("shelf.deaf_to_keywords", "no dropout layer to search either"),
        ("shelf.deaf_to_keywords sweep.sites=[p]", "model.p does not change how"),
        ("shelf.deaf_to_keywords sweep.sites=[p] model.p=0", "nothing to search"),
        ("shelf.deaf_to_keywords model.dropout=0.3", "model.dropout does not change how"),
        ("shelf.written_in model.nn_dropout.layer_2=0.1", "It has: layer_1, layer_4."),
        ("shelf.written_in model.nn_dropout.layer_1=2", "must be between 0 and 1"),
        ("shelf.written_in model.nn_dropout=0.1", "holds a rate for each layer"),
        ("shelf.in_a_tuple model.dropouts.2=0.1", "out of range"),
        (f"{ZOO}=smal", "KeyError: 'smal'"),
    ],
)
def test_a_sweep_that_would_mean_nothing_is_refused(cli, images, text, message):
    assert message in cli.refusal(*QUICK, *DATA, *model(text))
    assert not cli.lines()


@pytest.mark.parametrize(
    ("node", "n_outputs"),
    [
        ({"_target_": "shelf.create_model", "model_name": "small"}, N_CLASSES),
        ({"_target_": "shelf.create_model", "model_name": "small", "num_classes": 7}, 7),
        ({"_target_": "shelf.for_ten_classes"}, 10),
    ],
)
def test_a_factory_gets_the_facts_that_it_takes_and_no_others(node, n_outputs):
    with usercode.allowing([SHELF]):
        built = build_model(node, SHAPE, N_CLASSES, seed=0)
    assert built(torch.zeros(2, *SHAPE)).shape == (2, n_outputs)


def test_weights_that_were_trained_without_those_facts_still_load():
    weights = shelf.create_model("small").state_dict()
    node = {"_target_": "shelf.create_model", "model_name": "small"}
    with usercode.allowing([SHELF]):
        loaded = model_with_weights(node, (3, 8, 8), N_CLASSES, weights)
    assert loaded.head.weight.equal(weights["head.weight"])


def test_repeated_blocks_share_their_sites_unless_their_rates_differ():
    block = nn.TransformerEncoderLayer(4, nhead=2, dim_feedforward=4, batch_first=True)
    encoder = nn.TransformerEncoder(block, num_layers=3)
    encoder.layers[2].dropout2.p = 0.4
    set_layer_rates(encoder, {"layers_self_attn": 0.3})
    assert [layer.self_attn.dropout for layer in encoder.layers] == [0.3] * 3
    assert layer_rates(encoder) == {
        "layers_self_attn": 0.3,
        "layers_dropout": 0.1,
        "layers_dropout1": 0.1,
        "layers_0_dropout2": 0.1,
        "layers_1_dropout2": 0.1,
        "layers_2_dropout2": 0.4,
    }

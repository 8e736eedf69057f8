import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from dropsweep.config.data_schema import DataConfig, VisionConfig
from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.data.sources import prepare
from dropsweep.data.vision import DEBIAN_FASHION_MNIST
from dropsweep.models import MLP
from dropsweep.trainers.builtin.batches import Split, Splits, load_splits
from dropsweep.trainers.builtin.loop import evaluate, train_epochs
from dropsweep.trainers.builtin.optimizer import Optimizer


def splits_of(config, device="cpu"):
    return load_splits(prepare(config, None), torch.device(device))


@pytest.fixture(scope="module")
def splits():
    return splits_of(DataConfig("fashion_sample", train_size=301))


def fit(model, splits, optimizer, epochs=2, batch_size=64):
    """The last epoch, and the model on the training split."""
    *_, last = train_epochs(model, splits, optimizer, epochs=epochs, batch_size=batch_size, seed=0)
    return last, evaluate(model, splits.train)


@pytest.mark.parametrize(
    ("config", "stock", "schedule"),
    [
        (
            SGDConfig("sgd", 0.1, "linear", 0.01, 0.9),
            lambda weights: torch.optim.SGD(weights, 0.1, 0.9, weight_decay=0.01),
            lambda stock: torch.optim.lr_scheduler.LinearLR(stock, 1, 0, 8),
        ),
        (
            AdamConfig("adam", 0.01, "cosine", 0.1),
            lambda weights: torch.optim.Adam(weights, 0.01, weight_decay=0.1),
            lambda stock: torch.optim.lr_scheduler.CosineAnnealingLR(stock, 8),
        ),
        (
            AdamConfig("adamw", 0.01, "constant", 0.1),
            lambda weights: torch.optim.AdamW(weights, 0.01, weight_decay=0.1),
            lambda stock: torch.optim.lr_scheduler.ConstantLR(stock, 1),
        ),
    ],
)
def test_optimizers_and_schedules_match_torchs_classes(config, stock, schedule):
    torch.manual_seed(0)
    ours = torch.nn.Linear(5, 3)
    inputs = torch.randn(9, 5)
    theirs = copy.deepcopy(ours)
    optimizer = Optimizer(ours.parameters(), config, total_steps=8)
    other = stock(theirs.parameters())
    scheduler = schedule(other)
    for _ in range(8):
        for model in (ours, theirs):
            model(inputs).square().mean().backward()
        optimizer.step(*optimizer.next_lrs(1))
        other.step()
        other.zero_grad()
        scheduler.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("batch_size", [7, 100, 299, 5000])
def test_losses_are_means_over_examples_whatever_the_batch_size(splits, batch_size):
    torch.manual_seed(0)
    model = MLP(784, 10, [20], 0.0)
    last, train = fit(model, splits, SGDConfig("sgd", 1e-12), 1, batch_size)
    inputs = splits.train.features[splits.train.rows] / 255
    labels = splits.train.labels[splits.train.rows]
    expected = F.cross_entropy(model(inputs), labels).item()
    for loss in (train.loss, last.running_loss, train.losses.mean()):
        assert loss == pytest.approx(expected, rel=1e-5)
    hits = train.outputs.argmax(1) == labels.numpy()
    assert train.accuracy == last.running_accuracy == hits.mean()
    assert train.targets.tolist() == labels.tolist()


def test_the_gap_is_measured_with_dropout_off(splits):
    torch.manual_seed(0)
    last, train = fit(MLP(784, 10, [64, 64], 0.7, 0.7), splits, AdamConfig("adam", 0.01), 10)
    assert last.running_loss > train.loss + 0.2


def test_an_infinite_weight_that_the_kernels_skip_still_diverges(splits):
    model = MLP(784, 10, [70, 70], 0.9, 0.9)
    with torch.no_grad():
        model.hidden[0].bias.fill_(-1e9)
        model.hidden[1].weight[0, 0] = float("inf")
    last, _ = fit(model, splits, SGDConfig("sgd", 0.1))
    assert not last.is_finite


def test_the_model_holds_each_epochs_weights_when_it_is_yielded(splits):
    model = MLP(784, 10, [8])
    epochs = train_epochs(model, splits, SGDConfig("sgd", 0.1), epochs=3, batch_size=64, seed=0)
    kept = [(epoch, copy.deepcopy(model.state_dict())) for epoch in epochs]
    assert [epoch.number for epoch, _ in kept] == [1, 2, 3]
    assert all(epoch.is_finite for epoch, _ in kept)
    assert len({epoch.test.loss for epoch, _ in kept}) == 3
    for epoch, weights in kept:
        model.load_state_dict(weights)
        assert evaluate(model, splits.test).loss == epoch.test.loss


def test_a_step_on_another_device_reads_nothing_back():
    """The meta device has no values, so anything that would wait for a GPU raises here."""
    split = splits_of(DataConfig("fashion_sample"), "meta").train
    model = MLP(784, 10).to("meta")
    optimizer = Optimizer(model.parameters(), SGDConfig("sgd", 0.1, momentum=0.9), 1)
    rows, labels = next(split.batches(32, torch.Generator()))
    inputs = split.inputs(rows)
    F.cross_entropy(model(inputs), labels).backward()
    assert model.output.weight.grad.is_meta and inputs.dtype == torch.float32
    optimizer.step(0.1)


@pytest.mark.skipif(
    not DEBIAN_FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist"
)
def test_the_home_case_agrees_with_stock_pytorch():
    """These are stock PyTorch's means over eight seeds, within four of its standard deviations."""
    torch.manual_seed(0)
    splits = splits_of(VisionConfig("fashion_mnist", holdout=0))
    last, train = fit(MLP(784, 10), splits, SGDConfig("sgd", 0.5), 10, 256)
    assert last.test.loss - train.loss == pytest.approx(0.0597, abs=0.003)
    assert last.test.loss == pytest.approx(0.3465, abs=0.008)
    assert last.test.accuracy == pytest.approx(0.8746, abs=0.008)


def splits_from(features, targets):
    whole = Split(features, targets, torch.arange(len(targets)), tuple(features.shape[1:]))
    return Splits(whole, whole, whole)


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Flatten(0)])
def test_float_targets_are_fitted_by_squared_error(ending):
    torch.manual_seed(0)
    features = torch.randn(65, 3)
    targets = features @ torch.tensor([1.0, -2.0, 0.5])
    model = nn.Sequential(nn.Linear(3, 1), ending)
    before = evaluate(model, splits_from(features, targets).test)
    errors = model(features).flatten() - targets
    assert before.losses == pytest.approx(errors.square().tolist(), abs=1e-5)
    last, train = fit(model, splits_from(features, targets), SGDConfig("sgd", 0.2), 10, 16)
    assert (last.running_accuracy, train.accuracy, train.outputs.shape) == (None, None, (65, 1))
    assert train.loss < 1e-3 < 1 < before.loss


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Flatten(0)])
def test_one_logit_serves_two_classes(ending):
    torch.manual_seed(0)
    features = torch.randn(65, 3)
    model = nn.Sequential(nn.Linear(3, 1), ending)
    labels = (features[:, 0] > 0).long()
    _, train = fit(model, splits_from(features, labels), SGDConfig("sgd", 1.0), 10, 16)
    expected = F.binary_cross_entropy_with_logits(model(features).flatten(), labels.float())
    assert train.loss == pytest.approx(expected.item(), rel=1e-5)
    assert train.accuracy > 0.9 and train.outputs.shape == (65, 2)


def test_token_ids_reach_the_model_as_they_are():
    torch.manual_seed(0)
    tokens = torch.randint(995, 1000, (40, 2))
    model = nn.Sequential(nn.EmbeddingBag(1000, 8, mode="sum"), nn.Linear(8, 2))
    labels = (tokens == 999).any(1).long()
    _, train = fit(model, splits_from(tokens, labels), AdamConfig("adam", 0.1), epochs=30)
    assert train.accuracy == 1


def test_adam_updates_a_strided_slice_and_nothing_around_it():
    whole = torch.zeros(4, 6)
    part = nn.Parameter(whole[:, ::2])
    part.sum().backward()
    Optimizer([part], AdamConfig("adam", 0.5), 1).step(0.5)
    torch.testing.assert_close(whole, torch.tensor([-0.5, 0.0]).repeat(4, 3))

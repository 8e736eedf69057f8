import numpy as np
import pytest
from scipy import special, stats

from dropsweep.verdict.intervals import Runs, loss_change, score_change


def runs(values):
    return Runs(values.mean(1), values)


def pool(positive_share, size=40_000, seeds=30):
    """The losses and hits of an overconfident classifier and of a modest one, by seed and example."""
    random = np.random.default_rng(0)
    evidence = 2 * random.normal(size=size)
    odds = evidence + {0.5: 0, 0.05: -4.5}[positive_share]
    signs = np.where(random.random(size) < special.expit(odds), 1, -1)
    margins = [
        signs
        * (boldness * random.normal(1, 0.03, (seeds, 1)) * (odds + random.normal(0, 0.5, size)))
        + random.normal(0, 0.5, (seeds, size))
        for boldness in (2.2, 1.0)
    ]
    return np.logaddexp(0, -np.array(margins)), (np.array(margins) > 0).astype(float)


@pytest.mark.parametrize("positive_share", [0.5, 0.05])
def test_intervals_cover_the_change_on_new_data_and_are_no_wider_than_that_needs(positive_share):
    """The quick version of benchmarks/interval_coverage.py."""
    random, (losses, hits) = np.random.default_rng(1), pool(positive_share)
    for values, change_of in (
        (losses, lambda *given: loss_change(*given, True)),
        (hits, score_change),
    ):
        truth = values[1].mean() - values[0].mean()
        for size in (90, 500, 5000):
            picks = [
                (random.integers(30, size=(5, 1)), random.integers(40_000, size=size))
                for _ in range(300)
            ]
            changes = [
                change_of(runs(values[0][pick]), runs(values[1][pick]), None) for pick in picks
            ]
            low, high = np.array([change.interval() for change in changes]).T
            assert np.mean((low <= truth) & (truth <= high)) >= 0.92
            assert np.mean(high - low) <= 1.5 * np.ptp(
                np.quantile([each.mean for each in changes], [0.025, 0.975])
            )


def test_without_examples_it_is_the_paired_t_interval():
    before, after = np.random.default_rng(0).normal(size=(2, 5))
    interval = loss_change(Runs(before), Runs(after), None, False).interval()
    assert interval == pytest.approx(tuple(stats.ttest_rel(after, before).confidence_interval()))


def test_copies_of_an_example_in_one_group_add_no_certainty():
    before, after = np.random.default_rng(0).exponential(size=(2, 5, 40))
    copied = [runs(np.repeat(values, 10, axis=1)) for values in (before, after)]
    grouped = loss_change(*copied, np.repeat(7 * np.arange(40), 10), True)
    assert grouped.interval() == pytest.approx(
        loss_change(runs(before), runs(after), None, True).interval()
    )
    assert grouped.units == 40


def test_models_that_agree_on_every_example_may_still_differ():
    hits = runs(np.tile(np.arange(50) % 5 > 0, (5, 1)).astype(float))
    low, high = score_change(hits, hits, None).interval()
    assert low < -0.02 and high > 0.02

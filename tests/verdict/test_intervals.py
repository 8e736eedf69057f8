from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from dropsweep.core.measures import Metrics
from dropsweep.core.trial import Examples, Phase, Record, State
from dropsweep.verdict.gain import LOOKS, levels_for
from dropsweep.verdict.intervals import Runs, loss_change, quantile, score_change
from dropsweep.verdict.paired_runs import Aspect, PairedRuns

POOL_SEEDS = 30
POOL_SIZE = 40_000


def runs(values):
    return Runs(values.mean(axis=1), values)


def pool_margins(positive_share):
    """How right an overconfident classifier and a modest one are, each by seed and example."""
    random = np.random.default_rng(0)
    evidence = 2 * random.normal(size=POOL_SIZE)
    odds = evidence + {0.5: 0, 0.05: -4.5}[positive_share]
    signs = np.where(random.random(POOL_SIZE) < special.expit(odds), 1, -1)
    margins = []
    for boldness in (2.2, 1.0):
        boldness_by_seed = boldness * random.normal(1, 0.03, (POOL_SEEDS, 1))
        believed_odds = odds + random.normal(0, 0.5, POOL_SIZE)
        noise = random.normal(0, 0.5, (POOL_SEEDS, POOL_SIZE))
        margins.append(signs * (boldness_by_seed * believed_odds) + noise)
    return np.array(margins)


def drawn_changes(reference, candidate, change_of, size, random):
    """Those that 300 sweeps would find, each on five seeds and a holdout of this size."""
    changes = []
    for _ in range(300):
        seeds = random.integers(POOL_SEEDS, size=(5, 1))
        examples = random.integers(POOL_SIZE, size=size)
        before = runs(reference[seeds, examples])
        after = runs(candidate[seeds, examples])
        changes.append(change_of(before, after, groups=None))
    return changes


@pytest.mark.parametrize("positive_share", [0.5, 0.05])
def test_intervals_cover_the_change_on_new_data_and_are_no_wider_than_that_needs(positive_share):
    """The quick version of benchmarks/interval_coverage.py."""
    random = np.random.default_rng(1)
    margins = pool_margins(positive_share)
    losses = np.logaddexp(0, -margins)
    hits = (margins > 0).astype(float)
    cases = [(losses, partial(loss_change, cross_entropy=True)), (hits, score_change)]
    for (reference, candidate), change_of in cases:
        truth = candidate.mean() - reference.mean()
        for size in (90, 500, 5000):
            changes = drawn_changes(reference, candidate, change_of, size, random)
            low, high = np.array([change.interval() for change in changes]).T
            estimates = [change.mean for change in changes]
            needed_width = np.ptp(np.quantile(estimates, [0.025, 0.975]))
            assert np.mean((low <= truth) & (truth <= high)) >= 0.92
            assert np.mean(high - low) <= 1.5 * needed_width


def test_without_examples_it_is_the_paired_t_interval():
    before, after = np.random.default_rng(0).normal(size=(2, 5))
    change = loss_change(Runs(before), Runs(after), groups=None, cross_entropy=False)
    expected = stats.ttest_rel(after, before).confidence_interval()
    assert change.interval() == pytest.approx(tuple(expected))


def test_copies_of_an_example_in_one_group_add_no_certainty():
    before, after = np.random.default_rng(0).exponential(size=(2, 5, 40))
    plain = loss_change(runs(before), runs(after), groups=None, cross_entropy=True)
    grouped = loss_change(
        runs(np.repeat(before, 10, axis=1)),
        runs(np.repeat(after, 10, axis=1)),
        groups=np.repeat(7 * np.arange(40), 10),
        cross_entropy=True,
    )
    assert grouped.interval() == pytest.approx(plain.interval())
    assert grouped.units == 40


def test_models_that_agree_on_every_example_may_still_differ():
    is_hit = np.arange(50) % 5 > 0
    hits = runs(np.tile(is_hit, (5, 1)).astype(float))
    interval = score_change(hits, hits, groups=None).interval()
    assert interval.low < -0.02
    assert interval.high > 0.02


def test_out_of_fold_the_examples_margin_is_half_as_wide_again():
    before, after = np.random.default_rng(0).exponential(size=(2, 1, 400))
    record = Record("", 0, Phase.CONFIRM, State.COMPLETE, seed=0, values={})
    records = [replace(record, metrics=Metrics(test_loss=run.mean())) for run in (before, after)]

    def margin(**stored):
        examples = [Examples(loss=losses[0], **stored) for losses in (before, after)]
        return PairedRuns(records, examples).gain_in(Aspect.LOSS).change.margins().by_examples

    assert margin(n_folds=np.array(5)) == pytest.approx(1.5 * margin())


def test_the_seeds_margin_holds_at_all_looks_together():
    differences = np.random.default_rng(0).normal(size=(400_000, max(LOOKS)))
    has_missed = np.zeros(len(differences), bool)
    for n_seeds in LOOKS:
        seen = differences[:, :n_seeds]
        error = seen.std(axis=1, ddof=1) / np.sqrt(n_seeds)
        margin = quantile(n_seeds - 1, levels_for().of_seeds) * error
        has_missed |= np.abs(seen.mean(axis=1)) > margin
    assert 0.045 < has_missed.mean() <= 0.05

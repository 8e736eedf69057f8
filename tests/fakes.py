"""A trainer that makes its results up, so that the engine can be tested in-process in no time.

Finishing changes nothing about its models.
"""

import zlib
from dataclasses import dataclass, field, replace

import numpy as np

from dropsweep.core.measures import Metrics
from dropsweep.core.trial import EpochRecord, Examples, Finish, State, TrialResult, Weights
from dropsweep.storage.manifest import DataFacts
from dropsweep.trainers.interface import Checked

EXAMPLES = np.random.default_rng(0).normal(0, 0.1, 400)


def more_dropout_less_gap(config):
    """Train loss, test loss and score. The test loss is lowest at a total rate of 0.6."""
    total = sum(config.sites.values())
    test_loss = 0.4 + 0.2 * (total - 0.6) ** 2
    return test_loss - 0.3 / (1 + 2 * total), test_loss, 0.9 - 0.02 * total**2


@dataclass
class FakeTrainer:
    outcome: object = more_dropout_less_gap  # may raise
    trained: list = field(default_factory=list)
    owns_loop = True

    def settle(self, config):
        objective = replace(
            config.objective, score="accuracy", tolerance=config.objective.tolerance or 0.01
        )
        return replace(config, objective=objective)

    def facts(self, config):
        return DataFacts(
            fingerprint="made up",
            n_train=1000,
            n_test=400,
            n_holdout=400,
            n_classes=10,
            score="accuracy",
            chance_score=0.1,
        )

    def describe(self, config):
        return []

    def inputs(self):
        return {}

    def check(self, config, searched, on_device):
        return Checked("nothing")

    def train(self, config, request):
        self.trained.append(config)
        what_matters = repr((config.seed, config.sites, config.optimizer.lr))
        random = np.random.default_rng(zlib.crc32(what_matters.encode()))
        noisy = np.array(self.outcome(config)) + random.normal(0, 0.0005, 3)
        train_loss, test_loss, score = noisy.tolist()

        metrics = Metrics(test_loss=test_loss, test_score=score)
        finished = replace(metrics, finished_test_loss=test_loss, finished_test_score=score)
        finish = Finish(config.epochs, temperature=1.0)
        for epoch in range(1, config.epochs + 1):
            if request.after_epoch(EpochRecord(epoch, metrics)) and epoch < config.epochs:
                return TrialResult(State.PRUNED, finished, finish=finish)

        metrics = replace(
            finished, train_loss=train_loss, gap=test_loss - train_loss, train_score=0.99
        )
        result = TrialResult(State.COMPLETE, metrics, finish=finish)
        if request.scores_holdout:
            result = _with_holdout(result, random)
        weights = Weights(repr((config.sites, config.seed)).encode(), inputs={})
        if request.keeps_weights:
            result = replace(result, weights=weights)
        if request.keeps_finished_weights:
            result = replace(result, finished_weights=weights)
        at_best_epoch = replace(result, best_epoch=config.epochs)
        if config.checkpoint == "best":
            return at_best_epoch
        if request.also_at_best_epoch:
            return replace(result, at_best_epoch=at_best_epoch)
        return result


def _with_holdout(result, random):
    noise = EXAMPLES + random.normal(0, 0.02, len(EXAMPLES))
    losses = result.metrics.test_loss + noise
    scores = result.metrics.test_score - noise / 10
    examples = Examples(losses, scores, finished_loss=losses, finished_score=scores)
    metrics = replace(
        result.metrics,
        holdout_loss=losses.mean(),
        holdout_score=scores.mean(),
        finished_holdout_loss=losses.mean(),
        finished_holdout_score=scores.mean(),
    )
    return replace(result, metrics=metrics, examples=examples)

"""Scoring scikit-learn's linear model and boosting on the network's own rows and folds.

They get standardised and one-hot columns, with no clip and no bins. Like the network, each is given
a temperature, or most of a difference in loss would be boosting's overconfidence.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from dropsweep.core.rivals import BOOSTING, LINEAR, Level, Rival, Rivals
from dropsweep.core.scores import Score
from dropsweep.data.encoders import Encoder
from dropsweep.data.fold_inputs import FoldInputs, inputs_by_fold
from dropsweep.data.prepared import PreparedData
from dropsweep.trainers.builtin.finishing import fit_temperature, with_temperature
from dropsweep.trainers.builtin.loop import Evaluation
from dropsweep.trainers.builtin.losses import mean_loss
from dropsweep.trainers.builtin.telling_columns import Sample, is_near_perfect, telling_columns

# These limits keep the rivals a small part of a sweep's time and memory.
MOST_ROWS = 50_000
_MOST_VALUES = 2**23
_MOST_BOOSTED_FEATURES = 1000  # times the trees in a round, which are one for each of many classes
_ROWS_TO_FIND_A_LEAK = 2000

_MOST_ITERATIONS = 1000
_LEAST_PROBABILITY = 1e-12


def score_rivals(data: PreparedData, score: Score, seed: int) -> Rivals:
    """`seed` shuffles the folds."""
    folds = inputs_by_fold(data, seed)
    contest = _Contest(data, folds, data.arrays().labels, score)
    models = []
    telling: list[str] = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in contest.names:
            try:
                fitted = [contest.fit(name, fold) for fold in folds]
            except ValueError:
                continue  # as when a fold has but one class to train on
            test = contest.out_of_fold(fitted)
            models.append(contest.rival(name, fitted, test))
            if not telling and is_near_perfect(test.outputs, test.targets):
                telling = contest.telling_columns(fitted[0])
    most_rows = contest.most_rows if contest.most_rows < data.n_train else None
    return Rivals(models, most_rows, telling)


@dataclass(frozen=True, eq=False)
class _Contest:
    data: PreparedData
    folds: list[FoldInputs]
    labels: np.ndarray
    score: Score

    @property
    def width(self) -> int:
        return self.data.shape[0] - self.folds[0].shaping.n_added_inputs

    @property
    def most_rows(self) -> int:
        return min(MOST_ROWS, max(1, _MOST_VALUES // self.width))

    @property
    def names(self) -> list[str]:
        n_trees = self.data.n_outputs if self.data.n_outputs > 2 else 1
        if n_trees * self.width > _MOST_BOOSTED_FEATURES:
            return [LINEAR]
        return [LINEAR, BOOSTING]

    def fit(self, name: str, fold: FoldInputs) -> Any:
        sample = self._sample(fold, fold.rows.train, self.most_rows)
        return _new_model(name, bool(self.data.classes)).fit(sample.features, sample.targets)

    def out_of_fold(self, fitted: list[Any]) -> Evaluation:
        outputs = [
            self._outputs(model, fold, fold.rows.test)
            for model, fold in zip(fitted, self.folds, strict=True)
        ]
        rows = np.concatenate([fold.rows.test for fold in self.folds])
        return _evaluation(np.concatenate(outputs), self.labels[rows])

    def rival(self, name: str, fitted: list[Any], test: Evaluation) -> Rival:
        temperature = fit_temperature(test)
        fold = self.folds[0]
        on_holdout = None
        if len(fold.rows.holdout):
            outputs = self._outputs(fitted[0], fold, fold.rows.holdout)
            holdout = _evaluation(outputs, self.labels[fold.rows.holdout])
            on_holdout = self._level(holdout, temperature)
        return Rival(name, self._level(test, temperature), on_holdout)

    def telling_columns(self, model: Any) -> list[str]:
        """`model` is the first fold's."""
        fold = self.folds[0]
        n_rows = min(_ROWS_TO_FIND_A_LEAK, self.most_rows)
        return telling_columns(
            model,
            train=self._sample(fold, fold.rows.train, n_rows),
            test=self._sample(fold, fold.rows.test, n_rows),
            places=Encoder.load(self.data.inputs()).features.places,
        )

    def _sample(self, fold: FoldInputs, rows: np.ndarray, most_rows: int) -> Sample:
        if len(rows) > most_rows:
            rows = np.sort(np.random.RandomState(0).choice(rows, most_rows, replace=False))
        return Sample(fold.shaping.plain(fold.features[rows]), self.labels[rows])

    def _outputs(self, model: Any, fold: FoldInputs, rows: np.ndarray) -> np.ndarray:
        """In the form of a network's: a logit for each class, or one number."""
        outputs = np.zeros((len(rows), self.data.n_outputs), np.float32)
        for start in range(0, len(rows), self.most_rows):
            part = slice(start, start + self.most_rows)
            features = fold.shaping.plain(fold.features[rows[part]])
            if self.data.classes:
                outputs[part, model.classes_] = model.predict_proba(features)
            else:
                outputs[part, 0] = model.predict(features)
        if self.data.classes:
            return np.log(np.maximum(outputs, _LEAST_PROBABILITY))
        return outputs

    def _level(self, evaluation: Evaluation, temperature: float | None) -> Level:
        finished = with_temperature(evaluation, temperature)
        return Level(finished.loss, self.score.measure(finished.outputs, finished.targets))


def _new_model(name: str, has_classes: bool) -> Any:
    if name == LINEAR:
        return LogisticRegression(max_iter=_MOST_ITERATIONS) if has_classes else Ridge()
    kind = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
    return kind(random_state=0)


def _evaluation(outputs: np.ndarray, targets: np.ndarray) -> Evaluation:
    loss = float(mean_loss(torch.from_numpy(outputs), torch.from_numpy(targets)))
    accuracy = None
    if targets.dtype.kind != "f":
        accuracy = float((outputs.argmax(axis=1) == targets).mean())
    return Evaluation(loss, accuracy, outputs, targets)

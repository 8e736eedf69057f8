"""Finishing a model: the temperature that cures its overconfidence, and the guess it must beat."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dropsweep.trainers.builtin.loop import Evaluation
from dropsweep.trainers.builtin.losses import mean_loss

_LOWEST_TEMPERATURE = 0.1
_HIGHEST_TEMPERATURE = 1000.0
_HALVINGS = 12  # of that range on a log scale, which leaves a tenth of a percent


def fit_temperature(test: Evaluation) -> float | None:
    """The number by which the logits are best divided. None for regression.

    The loss is convex in the inverse of the temperature, so its slope says which half to keep.
    """
    if test.is_regression:
        return None
    # With a row for each class, torch's softmax vectorises over the examples.
    logits = torch.from_numpy(test.outputs).T.contiguous()
    # A model may rule a class out with a logit of minus infinity.
    logits = logits.nan_to_num(neginf=float(logits[logits.isfinite()].min()))
    wanted_logit = _mean_logit_of_labels(logits, torch.from_numpy(test.targets))

    low = _LOWEST_TEMPERATURE
    high = _HIGHEST_TEMPERATURE
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        chances = (logits / middle).softmax(0)
        expected_logit = (chances * logits).sum(0).mean()
        if expected_logit > wanted_logit:
            low = middle  # still too sure of itself
        else:
            high = middle
    return round(math.sqrt(low * high), 4)


def _mean_logit_of_labels(logits: Tensor, labels: Tensor) -> float:
    """Each label is doubted a little, or a split without a mistake would call for certainty."""
    doubt = 1 / (len(labels) + 2)
    of_labels = logits.gather(0, labels.unsqueeze(0)).mean()
    return float((1 - doubt) * of_labels + doubt * logits.mean())


def with_temperature(evaluation: Evaluation, temperature: float | None) -> Evaluation:
    if temperature is None:
        return evaluation
    outputs = evaluation.outputs / temperature
    loss = mean_loss(torch.from_numpy(outputs), torch.from_numpy(evaluation.targets))
    return replace(evaluation, loss=float(loss), outputs=outputs)


def losses_of_guessing(train_targets: np.ndarray, scored: Evaluation) -> np.ndarray:
    """For each example, of an answer that is always the training mean or its classes' shares."""
    if scored.is_regression:
        return (scored.targets - train_targets.mean()) ** 2
    # Half an example is added to each class, as the training split may lack one.
    counts = np.bincount(train_targets, minlength=scored.targets.max() + 1) + 0.5
    return -np.log(counts / counts.sum())[scored.targets].astype(np.float32)

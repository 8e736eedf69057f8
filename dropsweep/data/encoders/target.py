"""From the user's target to what the loss sees, and back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dropsweep.data.encoders.scaling import fit_scale, scaled
from dropsweep.data.targets import TargetValues


@dataclass(frozen=True)
class TargetEncoder:
    """Numbers the classes, or standardises a regression's target.

    Attributes:
        classes: The names of the classes. Regression has none.
        labels: The classes as the user gave them, which may be text, numbers or booleans.
        mean: The mean of a regression's target in the training split.
        scale: Its deviation there.
    """

    classes: list[str]
    labels: list[Any]
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, target: TargetValues, is_train: np.ndarray) -> Self:
        if target.labels:
            return cls(classes=target.classes, labels=target.labels)
        mean, scale = fit_scale(target.values[is_train])
        return cls(classes=[], labels=[], mean=mean, scale=scale)

    @classmethod
    def load(cls, inputs: dict[str, Any]) -> Self:
        """From the contents of an inputs.json."""
        classes = list(inputs["classes"])
        stored = inputs.get("target", {})
        if classes:
            is_of_text = bool(inputs.get("reading", {}).get("delimiter"))
            return cls(classes=classes, labels=_load_labels(classes, stored, is_of_text))
        mean = float(stored["mean"])
        scale = float(stored["scale"])
        return cls(classes=[], labels=[], mean=mean, scale=scale)

    def inputs(self) -> dict[str, Any]:
        """Its part of an inputs.json."""
        stored: dict[str, Any] = {"labels": self.labels}
        if not self.classes:
            stored = {"mean": self.mean, "scale": self.scale}
        return {"classes": self.classes, "target": stored}

    def transform(self, values: np.ndarray) -> np.ndarray:
        if self.classes:
            return values
        return scaled(values, self.mean, self.scale)

    def inverse(self, outputs: np.ndarray) -> np.ndarray:
        if self.classes:
            dtype = object if isinstance(self.labels[0], str) else None
            return np.array(self.labels, dtype)[outputs]
        values = np.asarray(outputs, np.float64).reshape(len(outputs))
        return values * self.scale + self.mean


def _load_labels(classes: list[str], stored: dict[str, Any], is_of_text: bool) -> list[Any]:
    # A table's booleans are read as text, so they are known by their names: Python's, which are
    # written back alike, or Arrow's. A text file's own TRUE or true stays as it is.
    if classes == ["False", "True"] or (classes == ["false", "true"] and not is_of_text):
        return [False, True]
    if stored.get("labels"):
        return stored["labels"]
    # The built-in data sets, and sweeps of the first format, store the names alone.
    if all(map(_is_whole_number, classes)):
        return [int(name) for name in classes]
    return classes


def _is_whole_number(name: str) -> bool:
    """Whether a name is written just as Python writes an integer, unlike 007."""
    return name.removeprefix("-").isdecimal() and str(int(name)) == name

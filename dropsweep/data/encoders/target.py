"""From the user's target to what the loss sees, and back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dropsweep.data.encoders.scaling import fit_scale, scaled
from dropsweep.data.targets import Target


@dataclass(frozen=True)
class TargetEncoder:
    classes: list[str]  # none for regression
    labels: list[Any]  # the classes as the user gave them: text, numbers or booleans
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, target: Target, is_train: np.ndarray) -> Self:
        return cls(
            target.classes,
            target.labels,
            *(() if target.labels else fit_scale(target.values[is_train])),
        )

    @classmethod
    def load(cls, inputs: dict[str, Any]) -> Self:
        classes, stored = list(inputs["classes"]), inputs.get("target", {})
        if not classes:
            return cls([], [], float(stored["mean"]), float(stored["scale"]))
        if [name.lower() for name in classes] == ["false", "true"]:
            return cls(classes, [False, True])
        whole = all(
            name.removeprefix("-").isdecimal() and str(int(name)) == name for name in classes
        )
        return cls(classes, stored.get("labels") or (list(map(int, classes)) if whole else classes))

    def inputs(self) -> dict[str, Any]:
        stored = (
            {"labels": self.labels} if self.classes else {"mean": self.mean, "scale": self.scale}
        )
        return {"classes": self.classes, "target": stored}

    def transform(self, values: np.ndarray) -> np.ndarray:
        return values if self.classes else scaled(values, self.mean, self.scale)

    def inverse(self, outputs: np.ndarray) -> np.ndarray:
        if self.classes:
            return np.array(self.labels, object if isinstance(self.labels[0], str) else None)[
                outputs
            ]
        return np.asarray(outputs, np.float64).reshape(len(outputs)) * self.scale + self.mean

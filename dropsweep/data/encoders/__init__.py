"""Encoders are fitted on the training split, stored as inputs.json, and then applied to any examples."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from dropsweep.data.encoders.arrays import ArrayEncoder, PixelEncoder
from dropsweep.data.encoders.examples import Examples
from dropsweep.data.encoders.scaling import are_ids
from dropsweep.data.encoders.table import TableEncoder
from dropsweep.data.encoders.target import TargetEncoder
from dropsweep.errors import DropsweepError

FeatureEncoder = TableEncoder | ArrayEncoder | PixelEncoder


@dataclass(frozen=True)
class Encoder:
    features: FeatureEncoder
    target: TargetEncoder
    as_ids: bool = False

    @classmethod
    def load(cls, inputs: dict[str, Any]) -> Self:
        """From the contents of an inputs.json. Only `shape`, `classes` and `encoding` are required."""
        try:
            shape, encoding, reading = (
                tuple(inputs["shape"]),
                inputs["encoding"],
                dict(inputs.get("reading", {})),
            )
            features: FeatureEncoder
            if not encoding:
                features = PixelEncoder(shape, reading)
            elif isinstance(encoding.get("mean"), list):
                features = ArrayEncoder(shape, reading, encoding["mean"], encoding["scale"])
            else:
                features = TableEncoder.load(encoding, reading)
            return cls(features, TargetEncoder.load(inputs), bool(inputs.get("as_ids")))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DropsweepError(
                f"inputs.json is damaged, or from a newer dropsweep ({error!r})."
            ) from error

    def inputs(self) -> dict[str, Any]:
        features = {
            "shape": self.shape,
            "encoding": self.features.encoding(),
            "reading": self.features.reading,
        }
        return features | self.target.inputs() | {"as_ids": self.as_ids}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.features.shape

    @property
    def classes(self) -> tuple[str, ...]:
        """None for regression."""
        return tuple(self.target.classes)

    def read(self, source: Any, **options: Any) -> Examples:
        """Every example of a path, a DataFrame or an array, in order.

        The options say how this file is saved, if not like the training data: `decimal`, `encoding` and `header`
        for a table, `features` for an .npz file, and `max_gib`.
        """
        if isinstance(source, str | os.PathLike):
            source = Path(source).expanduser()
            if not source.exists():
                raise DropsweepError(f"There is no file or folder at {source}.")
        return self.features.read(
            source, {key: value for key, value in options.items() if value is not None}
        )

    def transform(self, source: Any) -> np.ndarray:
        """The model's input, of shape (N, *shape), for `Examples` or for anything that `read` takes."""
        values = (source if isinstance(source, Examples) else self.read(source)).values
        if self.as_ids:
            if not are_ids(ids := np.asarray(values)):
                raise DropsweepError(
                    "This model takes token IDs: whole numbers from 0 up, with none missing."
                )
            return ids.astype(np.int64)
        return self.features.transform(values)

    def inverse(self, outputs: np.ndarray) -> np.ndarray:
        """The user's own labels for class numbers, or values in the user's units for a regression's outputs."""
        return self.target.inverse(outputs)

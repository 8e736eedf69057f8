"""Encoders are fitted on the training split, stored as inputs.json, and applied to any examples."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dropsweep.data.encoders.arrays import ArrayEncoder, PixelEncoder
from dropsweep.data.encoders.examples import NewExamples
from dropsweep.data.encoders.scaling import are_ids
from dropsweep.data.encoders.seen import load_seen, stored_seen
from dropsweep.data.encoders.shaping import Shaping
from dropsweep.data.encoders.table import TableEncoder
from dropsweep.data.encoders.target import TargetEncoder
from dropsweep.errors import DropsweepError
from dropsweep.system.files import users_path

FeatureEncoder = TableEncoder | ArrayEncoder | PixelEncoder

_MOST_DIFFERENCES_SHOWN = 10


@dataclass(frozen=True)
class Encoder:
    """From the user's examples to a model's input, and from its output back to the user's terms.

    Attributes:
        features: Reads and encodes the examples.
        target: Knows the classes, or the scale of a regression's target.
        shapings: The last step for the features: one for each fold's model, or for the only one.
        as_ids: Whether the model takes the features unscaled, as token IDs.

    Example:
        >>> columns = {"age": {"mean": 30.0, "scale": 10.0, "missing_flag": False}}
        >>> encoder = Encoder.load({"shape": [1], "classes": ["no", "yes"], "encoding": columns})
        >>> (inputs,) = encoder.transform([{"age": 20}, {"age": 50}])
        >>> inputs.tolist()
        [[-1.0], [2.0]]
        >>> encoder.inverse(np.array([1, 0])).tolist()
        ['yes', 'no']
    """

    features: FeatureEncoder
    target: TargetEncoder
    shapings: tuple[Shaping, ...] = (Shaping(),)
    as_ids: bool = False

    @classmethod
    def load(cls, inputs: dict[str, Any]) -> Self:
        """From the contents of an inputs.json, which needs `shape`, `classes` and `encoding`."""
        try:
            shapings = tuple(Shaping(**entry) for entry in inputs.get("shapings", [{}]))
            features = _load_feature_encoder(inputs, shapings[0])
            target = TargetEncoder.load(inputs)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise DropsweepError(
                f"inputs.json is damaged, or from a newer dropsweep ({error!r})."
            ) from error
        return cls(features, target, shapings, as_ids=bool(inputs.get("as_ids")))

    def inputs(self) -> dict[str, Any]:
        """The contents of an inputs.json."""
        return {
            "shape": self.shape,
            "encoding": self.features.encoding(),
            "shapings": [shaping.stored() for shaping in self.shapings],
            "reading": self.features.reading,
            "seen": stored_seen(self.features.seen),
            **self.target.inputs(),
            "as_ids": self.as_ids,
        }

    @property
    def shape(self) -> tuple[int, ...]:
        """That of one encoded example."""
        width, *image_size = self.features.shape
        return (width + self.shapings[0].n_added_inputs, *image_size)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes. Regression has none."""
        return tuple(self.target.classes)

    def read(self, source: Any, **options: Any) -> NewExamples:
        """Every example of a path, a DataFrame or an array, in order.

        Their notes say where they differ from the examples of training.

        The options say how this file is saved, if not like the training data: `decimal`,
        `encoding` and `header` for a table, `features` for an .npz file, and `max_gib`.
        """
        if isinstance(source, str | os.PathLike):
            source = users_path(source)
            if not source.exists():
                raise DropsweepError(f"There is no file or folder at {source}.")
        stated = {key: value for key, value in options.items() if value is not None}
        examples = self.features.read(source, stated)
        if self.as_ids:
            return examples  # An ID has no size to compare.

        differences = self.features.compare(examples.values)
        shown = differences[:_MOST_DIFFERENCES_SHOWN]
        if len(differences) > len(shown):
            shown.append(f"and {len(differences) - len(shown):,} more such differences")
        return replace(examples, notes=examples.notes + shown)

    def transform(self, source: Any) -> list[np.ndarray]:
        """Each model's input, of shape (N, *shape), for anything that `read` takes or gives."""
        examples = source if isinstance(source, NewExamples) else self.read(source)
        if not self.as_ids:
            features = self.features.transform(examples.values)
            return [shaping.transform(features) for shaping in self.shapings]
        ids = np.asarray(examples.values)
        if not are_ids(ids):
            raise DropsweepError(
                "This model takes token IDs: whole numbers from 0 up, with none missing."
            )
        return [ids.astype(np.int64)] * len(self.shapings)

    def inverse(self, outputs: np.ndarray) -> np.ndarray:
        """The user's own labels for class numbers, or a regression's values in the user's units."""
        return self.target.inverse(outputs)


def _load_feature_encoder(inputs: dict[str, Any], shaping: Shaping) -> FeatureEncoder:
    """inputs.json does not name the kind of encoder, but the form of its `encoding` shows it."""
    width, *image_size = inputs["shape"]
    shape = (width - shaping.n_added_inputs, *image_size)
    encoding = inputs["encoding"]
    reading = dict(inputs.get("reading", {}))
    seen = load_seen(inputs.get("seen", {}))
    if not encoding:
        return PixelEncoder(shape, reading)
    # A table may have a column called "mean", but its entry is not a list.
    if isinstance(encoding.get("mean"), list):
        return ArrayEncoder(
            shape, reading, mean=encoding["mean"], scale=encoding["scale"], seen=seen
        )
    return TableEncoder.load(encoding, reading, seen)

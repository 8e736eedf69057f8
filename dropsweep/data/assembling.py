"""The last step for any source of the user's: shape its features, and encode its target."""

import math

import numpy as np

from dropsweep.config.data_schema import OwnDataConfig
from dropsweep.data.decoded import Decoded
from dropsweep.data.encoders import Encoder, FeatureEncoder
from dropsweep.data.encoders.shaping import Shaping
from dropsweep.data.encoders.target import TargetEncoder
from dropsweep.data.folds import Folds
from dropsweep.data.memory import FLOAT32_BYTES, check_size
from dropsweep.data.splits import Division
from dropsweep.data.targets import TargetValues


def assemble(
    encoder: FeatureEncoder,
    features: np.ndarray,
    target: TargetValues,
    division: Division | Folds,
    config: OwnDataConfig,
    notes: list[str],
    ids: np.ndarray | None = None,
) -> Decoded:
    """`features` are those that `encoder` gave."""
    shaping = _shaping(encoder, features, division, config)
    target_encoder = TargetEncoder.fit(target, division.is_train)
    whole = Encoder(encoder, target_encoder, shapings=(shaping,))

    if shaping.numbers:
        n_copies = division.count if isinstance(division, Folds) else 1
        n_values = n_copies * len(features) * math.prod(whole.shape)
        check_size(FLOAT32_BYTES * n_values, "With its bins and folds, the data", config.max_gib)
    if isinstance(division, Division):
        features = shaping.transform(features, may_overwrite=True)
    if ids is not None:
        smallest_type = np.min_scalar_type(int(ids.max()))
        ids = ids.astype(smallest_type)
    return Decoded(
        features=features,
        labels=target_encoder.transform(target.values),
        division=division,
        inputs=whole.inputs(),
        notes=target.notes + notes + _describe(shaping),
        ids=ids,
        n_bins=shaping.n_bins,
    )


def _shaping(
    encoder: FeatureEncoder, features: np.ndarray, division: Division | Folds, config: OwnDataConfig
) -> Shaping:
    are_rows = features.ndim == 2
    clip = config.clip if are_rows else None
    bins = config.bins if are_rows else 0
    has_nothing_to_do = clip is None and bins == 0 and isinstance(division, Division)
    if has_nothing_to_do or not encoder.numbers:
        return Shaping()
    return Shaping.fit(features, np.flatnonzero(division.is_train), encoder.numbers, clip, bins)


def _describe(shaping: Shaping) -> list[str]:
    steps = []
    if shaping.clip:
        steps.append(f"softly clipped at {shaping.clip:g} standard deviations (data.clip)")
    if shaping.n_bins:
        steps.append(f"also given as {shaping.n_bins} bins each (data.bins)")
    return [f"numbers are {', and '.join(steps)}"] if steps else []

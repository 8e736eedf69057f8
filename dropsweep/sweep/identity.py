"""What makes two sets of trials comparable, and so what must not change when a sweep resumes."""

import json
from typing import Any

from optuna.distributions import CategoricalDistribution

from dropsweep.config.schema import Config, flatten
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.jobs.invocation import as_text
from dropsweep.jobs.setup import PATH_KEYS
from dropsweep.sweep.space import Space, canonical

# The data's fingerprint stands for where it is and how it is read, and the space for sweep.rates.
_READING_KEYS = (*PATH_KEYS, "max_gib", "categorical", "numeric", "decimal", "encoding")
_FREE_TO_CHANGE = {"confirm.seeds", "sweep.n_points", "sweep.rates", *(f"data.{key}" for key in _READING_KEYS)}
_SHOWN = 8


def identity_of(
    configs: list[tuple[Config, PreparedData, str | None]], space: Space, fixed_rates: dict[str, float]
) -> dict[str, Any]:
    """`configs` has an entry for each condition and searched group: config, data, and hash of the model's file."""
    identity: dict[str, Any] = {}
    for index, (config, data, source) in enumerate(configs):
        values = (
            flatten(config)
            | fixed_rates
            | {"seed": space.seeds, "the data": data.fingerprint, "the model's file": source}
        )
        values |= {key.lstrip("+"): _describe(distribution) for key, distribution in space.distributions.items()}
        for key, value in values.items():
            if _binds(key) and (index == 0 or identity.get(key) != value):
                identity[f"{key} (variant {index + 1})" if index else key] = value
    return json.loads(json.dumps(identity))


def _binds(key: str) -> bool:
    return key.partition(" (variant")[0] not in _FREE_TO_CHANGE


def _describe(distribution: Any) -> str:
    if isinstance(distribution, CategoricalDistribution):
        return ",".join(sorted(as_text(canonical(choice)) for choice in distribution.choices))
    step = f" in steps of {distribution.step}" if distribution.step else ""
    return f"{distribution.low} to {distribution.high}{step}{' (log)' * distribution.log}"


def require_same(stored: dict[str, Any], current: dict[str, Any], what: str, other_key: str) -> None:
    changed = [key for key in stored | current if _binds(key) and stored.get(key) != current.get(key)]
    if changed:
        lines = [f"  {key}: was {as_text(stored.get(key))}, is now {as_text(current.get(key))}" for key in changed]
        more = [f"  and {len(lines) - _SHOWN} more"] * (len(lines) > _SHOWN)
        head = f"{what} holds trials of another config or other data, which these could not be compared with:"
        raise DropsweepError(
            "\n".join([head, *lines[:_SHOWN], *more, f"Undo the change, or choose another {other_key}."])
        )

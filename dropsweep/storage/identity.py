"""What makes two sets of trials comparable, and so what must not change when a sweep resumes."""

import json
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import CategoricalDistribution

from dropsweep.config.data_schema import READING_KEYS
from dropsweep.config.schema import Config, flatten
from dropsweep.core.space import Space
from dropsweep.core.values import as_text, canonical
from dropsweep.errors import DropsweepError

_FREE_TO_CHANGE = {
    "confirm.seeds", "sweep.n_points", "timeout.trial", "timeout.sweep",
    "sweep.rates", "sweep.sites",  # the searched ranges stand for these
    *(f"data.{key}" for key in READING_KEYS),  # and the data's fingerprint for these
}  # fmt: skip
_SHOWN = 8
_DATA_ADVICE = (
    "If the files are the same and dropsweep was upgraded, it now reads or splits them more safely (see its "
    "changelog). The stored trials still load and report, but new ones could not be compared with them."
)


@dataclass
class Identity:
    """Each key's distinct values, over the conditions and the searched groups."""

    values: dict[str, list[Any]] = field(default_factory=dict)
    implied: set[str] = field(
        default_factory=set
    )  # defaults in the user's code, which its hash covers

    def add(self, config: Config, space: Space, others: dict[str, Any]) -> None:
        values = {key: value for key, value in flatten(config).items() if config.is_used(key)}
        values |= others | {"seed": space.seeds}
        values |= {
            key.lstrip("+"): _describe(distribution)
            for key, distribution in space.distributions.items()
        }
        for key, value in json.loads(json.dumps(values, default=str)).items():
            if key not in _FREE_TO_CHANGE and value not in self.values.setdefault(key, []):
                self.values[key].append(value)

    def require_same(self, stored: dict[str, list[Any]], what: str, other_key: str) -> None:
        keys = [key for key in stored | self.values if key in stored or key not in self.implied]
        texts = {
            key: [_listed(side.get(key, [None])) for side in (stored, self.values)] for key in keys
        }
        changed = {
            key: pair
            for key, pair in texts.items()
            if key not in _FREE_TO_CHANGE and pair[0] != pair[1]
        }
        if changed:
            lines = [f"  {key}: was {was}, is now {now}" for key, (was, now) in changed.items()]
            more = [f"  and {len(lines) - _SHOWN} more"] * (len(lines) > _SHOWN)
            head = f"{what} holds trials of another config or other data, which these could not be compared with:"
            tail = [
                *[_DATA_ADVICE] * ("the data" in changed),
                f"Undo the change, or choose another {other_key}.",
            ]
            raise DropsweepError("\n".join([head, *lines[:_SHOWN], *more, *tail]))


def _listed(values: list[Any]) -> str:
    """0 and 0.0 are one value."""
    texts = (
        as_text(int(each) if isinstance(each, float) and each.is_integer() else each)
        for each in values
    )
    return " and ".join(sorted(set(texts)))


def _describe(distribution: Any) -> str:
    if isinstance(distribution, CategoricalDistribution):
        return ",".join(sorted(as_text(canonical(choice)) for choice in distribution.choices))
    step = f" in steps of {distribution.step}" if distribution.step else ""
    return f"{distribution.low} to {distribution.high}{step}{' (log)' * distribution.log}"

"""What makes two sets of trials comparable, and so what must not change when a sweep resumes."""

import json
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import CategoricalDistribution

from dropsweep.config.command_keys import APP_DIGEST_NAME
from dropsweep.config.data_schema import READING_KEYS
from dropsweep.config.factory import CHANNEL_COUNTS
from dropsweep.config.schema import Config, flatten
from dropsweep.core.rule import WORTHWHILE_KEY
from dropsweep.core.space import Space
from dropsweep.core.values import as_text, canonical
from dropsweep.errors import DropsweepError

# These entries are no keys of a trial's config. They are named as a message shows them.
DATA_ENTRY = "the data"
CODE_ENTRY = "the code"
IMPORTS_ENTRY = "the code with its imports"
VARIABLES_ENTRY = "hydra.job.env_set"
# A sweep of an earlier release lacks these, and nothing can tell what they would have been.
_MAY_BE_UNKNOWN = (IMPORTS_ENTRY, VARIABLES_ENTRY, WORTHWHILE_KEY)
# Earlier releases stored a model's default for these. The data's fingerprint stands for them.
_FROM_THE_DATA = tuple(f"model.{name}" for name in CHANNEL_COUNTS)

_FREE_TO_CHANGE = {
    "confirm.seeds",
    "sweep.n_points",
    "timeout.trial",
    "timeout.sweep",
    f"trainer.{APP_DIGEST_NAME}",  # each of the app's keys has an entry of its own
    # The searched ranges stand for these two.
    "sweep.rates",
    "sweep.sites",
    # The data's fingerprint stands for these.
    *(f"data.{key}" for key in READING_KEYS),
}
_MOST_CHANGES_SHOWN = 8
_DATA_ADVICE = (
    "If the files are the same and dropsweep was upgraded, it now reads or splits them more "
    "safely (see its changelog). The stored trials still load and report, but new ones could not "
    "be compared with them."
)


@dataclass
class Identity:
    """Each key's distinct values, over the conditions and the searched groups."""

    values: dict[str, list[Any]] = field(default_factory=dict)
    # Keys that are defaults in the user's code. The code's hash covers them.
    implied: set[str] = field(default_factory=set)
    _searched: set[str] = field(default_factory=set)

    def add(self, config: Config, space: Space, others: dict[str, Any]) -> None:
        """Take in one config of the sweep. `others` are further entries, or replace its own."""
        values = {key: value for key, value in flatten(config).items() if config.is_used(key)}
        values.update(others)
        values["seed"] = space.seeds
        for key, distribution in space.distributions.items():
            values[key] = _describe(distribution)
            self._searched.add(key)

        as_stored = json.loads(json.dumps(values, default=str))
        for key, value in as_stored.items():
            if key in _FREE_TO_CHANGE:
                continue
            known = self.values.setdefault(key, [])
            if value not in known:
                known.append(value)

    def require_same(self, stored: dict[str, list[Any]], what: str, other_key: str) -> None:
        """`what` holds the stored trials, and the config key `other_key` would choose another."""
        changes = self._changes_from(stored)
        if not changes:
            return
        lines = [
            f"{what} holds trials of another config or other data, which these could not be "
            "compared with:"
        ]
        for key in list(changes)[:_MOST_CHANGES_SHOWN]:
            lines.append(f"  {key}: {changes[key]}")
        if len(changes) > _MOST_CHANGES_SHOWN:
            lines.append(f"  and {len(changes) - _MOST_CHANGES_SHOWN} more")
        if DATA_ENTRY in changes:
            lines.append(_DATA_ADVICE)
        lines.append(f"Undo the change, or choose another {other_key}.")
        raise DropsweepError("\n".join(lines))

    def _changes_from(self, stored: dict[str, list[Any]]) -> dict[str, str]:
        """For each key that differs, how."""
        changes = {}
        for key in stored | self.values:
            if key in _FREE_TO_CHANGE:
                continue
            is_at_default = key in self.implied and key not in self._searched
            may_be_lacking = is_at_default or key in _MAY_BE_UNKNOWN
            if may_be_lacking and key not in stored:
                continue
            if key in _FROM_THE_DATA and key not in self.values:
                continue
            before = _listed(stored.get(key, [None]))
            now = _listed(self.values.get(key, [None]))
            if before != now:
                changes[key] = f"was {before}, is now {now}"
        return changes


def _listed(values: list[Any]) -> str:
    texts = set()
    for value in values:
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # 0 and 0.0 are one value
        texts.add(as_text(value))
    return " and ".join(sorted(texts))


def _describe(distribution: Any) -> str:
    if isinstance(distribution, CategoricalDistribution):
        choices = [as_text(canonical(choice)) for choice in distribution.choices]
        return ",".join(sorted(choices))
    text = f"{distribution.low} to {distribution.high}"
    if distribution.step:
        text += f" in steps of {distribution.step}"
    if distribution.log:
        text += " (log)"
    return text

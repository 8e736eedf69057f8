"""How keys, values and roles are written."""

from collections.abc import Iterable, Mapping
from typing import Any

from dropsweep.core.setting import Setting, is_app_key, own_name
from dropsweep.core.trial import Role
from dropsweep.core.values import as_text
from dropsweep.verdict.finding import Finding

# The reference has no entry, as each sweep has its own name for it.
ROLE_NAMES = {
    Role.CURRENT: "your config",
    Role.WINNER: "winner",
    Role.BEST_LOSS: "lowest loss",
    Role.EARLY_STOP: "early stop",
}


def name_of_roles(finding: Finding, roles: Iterable[Role]) -> str:
    """Such as "no dropout, your config"."""
    names = ROLE_NAMES
    if finding.decision.has_only_scores:
        names = names | {Role.BEST_LOSS: "best score"}
    return ", ".join(names.get(role, finding.reference_name) for role in roles)


def short_name(key: str) -> str:
    if is_app_key(key):
        return own_name(key)
    return key.removeprefix("model.").removeprefix("trainer.")


def value_text(value: Any) -> str:
    """As an override would spell it, but with a small number cut to three digits."""
    if isinstance(value, float) and abs(value) < 100:
        return f"{value:.3g}"
    return as_text(value).removesuffix(".0")


def describe(values: Mapping[str, Any]) -> str:
    """Such as "model.dropout1=0.2 optimizer=adam"."""
    return " ".join(f"{own_name(key)}={value_text(value)}" for key, value in values.items())


def describe_setting(finding: Finding, setting: Setting) -> str:
    """What tells it from the sweep's others, such as "dropout1=0.2 optimizer=adam"."""
    values = finding.varied_values(setting)
    return describe({short_name(key): value for key, value in values.items()})

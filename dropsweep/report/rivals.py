"""What is said of the rivals: how they compare with the network, and any sign of a leak."""

from collections.abc import Iterator

from dropsweep.core.rivals import BOOSTING, LINEAR, Level
from dropsweep.report.units import Unit, score_unit, share_text
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.scale import Scale

_NAMES = {LINEAR: "a linear model", BOOSTING: "scikit-learn's boosting"}


def on_rivals(finding: Finding) -> Iterator[str]:
    yield from _on_leak(finding)
    scale = finding.scale
    if scale is None:
        return
    unit = score_unit(finding.decision)
    levels = [f"the network {_level_text(scale.network, unit)}"]
    levels += [f"{_NAMES[name]} {_level_text(level, unit)}" for name, level in scale.rivals.items()]
    text = f"For scale, the loss ({unit.label}) on {_place(finding, scale)}: {'; '.join(levels)}."
    if finding.rivals.most_rows:
        text += f" Those had only {finding.rivals.most_rows:,} of the training examples."
    yield text

    better = scale.better_rival
    if better:
        lead = share_text(1 - scale.rivals[better].loss / scale.network.loss)
        name = _NAMES[better]
        yield f"Here {name} does better than the network: its loss is {lead} lower."


def _on_leak(finding: Finding) -> Iterator[str]:
    names = finding.rivals.telling_columns
    if not names:
        return
    columns = " and ".join(f"'{name}'" for name in names)
    gives, is_known = ("gives", "it is") if len(names) == 1 else ("give", "they are")
    yield (
        f"Possible leak: {columns} alone {gives} the target almost perfectly. Unless {is_known} "
        "known before the target is, no score here will hold for new examples. For a table, "
        "data.drop leaves columns out."
    )


def _level_text(level: Level, unit: Unit) -> str:
    return f"{level.loss:.4f} ({unit.level(level.score)})"


def _place(finding: Finding, scale: Scale) -> str:
    if scale.is_on_holdout:
        return "the holdout"
    return "the same folds" if finding.n_folds else "the test split"

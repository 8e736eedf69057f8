"""optimization_results.yaml: each condition's winner, as hydra-optuna-sweeper would write it."""

from typing import Any

from omegaconf import OmegaConf

from dropsweep.config.spec import SweepSpec
from dropsweep.core.decision import Decision
from dropsweep.core.setting import Condition
from dropsweep.core.summary import Summary
from dropsweep.storage import layout
from dropsweep.storage.folder import Folder
from dropsweep.system.files import write_text

_ALWAYS_STATED = ("model.dropout1", "model.dropout2")  # searched or not, if the model has them


def save_optimum(folder: Folder, spec: SweepSpec, decisions: dict[Condition, Decision]) -> None:
    """`decisions` are those that have an answer."""
    entries = [_entry(spec, condition, decision) for condition, decision in decisions.items()]
    content: dict[str, Any] = {"name": "optuna"}
    if len(spec.space.conditions) > 1:
        content["conditions"] = entries
    else:
        content.update(entries[0])
    write_text(folder.path / layout.OPTIMUM_FILE, OmegaConf.to_yaml(content))


def _entry(spec: SweepSpec, condition: Condition, decision: Decision) -> dict[str, Any]:
    answer = decision.answer
    assert answer is not None
    sites = {site.key: site for site in decision.sites}
    rates = {key: answer.setting.rate(sites[key]) for key in _ALWAYS_STATED if key in sites}

    entry: dict[str, Any] = {}
    if condition:
        entry["condition"] = spec.composer.as_typed(condition)
    entry["best_params"] = rates | _params(spec, answer)
    entry["best_value"] = float(answer.metrics[decision.objective.ranking])
    if decision.objective.is_front:
        entry["solutions"] = [
            {"params": _params(spec, each), "values": decision.objective.values(each.metrics)}
            for each in decision.front
        ]
    return entry


def _params(spec: SweepSpec, summary: Summary) -> dict[str, Any]:
    return spec.composer.as_typed(spec.space.point_of(summary.setting))

"""The files that name and hold a finished sweep's answer."""

import json
import shutil
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from dropsweep.files import replacing, write_text
from dropsweep.jobs.job import CONFIG_FILE, WEIGHTS_FILE, trial_folder
from dropsweep.results.objectives import OBJECTIVES
from dropsweep.sweep.branch import Branch

RESULTS_YAML = "optimization_results.yaml"
_MODEL_OPTIONS = {
    "dropsweep.models.MLP": "mlp",
    "dropsweep.models.ScratchMLP": "scratch",
    "dropsweep.models.CNN": "cnn",
}


def save_answers(folder: Path, branches: list[Branch]) -> None:
    answers = []
    for index, branch in enumerate(branches, 1):
        decision = branch.decision
        if decision.answer is not None and decision.has_answer:
            home = folder / ("winner" if len(branches) == 1 else f"winner/{index}")
            _save_winner(trial_folder(folder, decision.answer["trial"]), home, branch)
            answers.append(({"condition": branch.condition} if branch.condition else {}) | _best(branch))
    if answers:
        body = answers[0] if len(branches) == 1 else {"conditions": answers}
        write_text(folder / RESULTS_YAML, OmegaConf.to_yaml({"name": "optuna", **body}))


def _best(branch: Branch) -> dict[str, Any]:
    decision = branch.decision
    assert decision.answer is not None
    point = {key: float(value) if isinstance(value, float) else value for key, value in branch.answer_point().items()}
    best = {"best_params": point, "best_value": OBJECTIVES[branch.objective].values(decision.answer.to_dict())[0]}
    if branch.objective == "pareto":
        front = decision.points[decision.points["pareto"]].sort_values("gap").to_dict("records")
        best["solutions"] = [
            {"params": branch.space.point_of(row), "values": OBJECTIVES["pareto"].values(row)} for row in front
        ]
    return best


def _save_winner(trial: Path, home: Path, branch: Branch) -> None:
    if not (trial / WEIGHTS_FILE).exists():
        print(f"The winner's weights are not saved: training it again failed. See {trial}.")
        return
    config: Any = OmegaConf.to_container(OmegaConf.load(trial / CONFIG_FILE))
    options = {
        "optimizer": config["optimizer"]["name"],
        "model": _MODEL_OPTIONS.get(config["model"]["_target_"], "custom"),
        "data": config["data"]["name"],
    }
    experiment = {"defaults": [{f"override /{group}": option} for group, option in options.items()]}
    experiment |= {key: config[key] for key in (*options, "epochs", "seed")}
    (home / "experiment").mkdir(parents=True, exist_ok=True)
    write_text(home / "experiment" / "winner.yaml", "# @package _global_\n" + OmegaConf.to_yaml(experiment))
    inputs = {"shape": branch.data.shape, "classes": branch.data.classes, "encoding": branch.data.encoding}
    write_text(home / "inputs.json", json.dumps(inputs, indent=2) + "\n")
    with replacing(home / WEIGHTS_FILE) as scratch:
        shutil.copyfile(trial / WEIGHTS_FILE, scratch)

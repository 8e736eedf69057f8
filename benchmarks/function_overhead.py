"""Seconds that a trial of a training function costs after start-up, when the function does no work.

    python benchmarks/function_overhead.py [--trials 40]

Each figure is the mean time from one search trial's start to the next, with one worker, over the later half of the
trials. Plain Optuna also stores its study in SQLite, but starts no process for a trial.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

FUNCTION = """
import random, time

def train(attn_dropout=0.0, mlp_dropout=0.0):
    if attn_dropout or mlp_dropout:
        with open("starts.txt", "a") as file:
            print(time.perf_counter(), file=file)
    return {"test_loss": 1 + (attn_dropout - 0.3) ** 2 + (mlp_dropout - 0.2) ** 2 + random.random() / 100}
"""
OPTUNA = """
import optuna, idle

def objective(trial):
    return idle.train(*(trial.suggest_float(name, 0, 0.9) for name in ("attn", "mlp")))["test_loss"]

optuna.create_study(storage="sqlite:///study.db", sampler=optuna.samplers.{}Sampler(seed=0)).optimize(objective, {})
"""
SWEEP = "-m dropsweep -m --allow idle.py trainer=function trainer._target_=idle.train confirm.seeds=0 device=cpu"
SAMPLERS = {"Random": "sweep=random", "GP": "sweep=search"}


def seconds_a_trial(arguments: list[str], imports: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "idle.py").write_text(imports + FUNCTION)
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        starts = list(map(float, Path(folder, "starts.txt").read_text().split()))
    later = starts[len(starts) // 2 :]
    return (later[-1] - later[0]) / (len(later) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=40)
    trials = parser.parse_args().trials
    print(
        "| sampler | dropsweep | dropsweep, file imports torch | plain Optuna |\n|---|---|---|---|"
    )
    for sampler, option in SAMPLERS.items():
        ours = [*SWEEP.split(), option, f"sweep.n_points={trials}", "hydra.sweeper.n_jobs=1"]
        runs = [(ours, ""), (ours, "import torch"), (["-c", OPTUNA.format(sampler, trials)], "")]
        print(f"| {sampler} |", *(f"{seconds_a_trial(*run):.3f} s |" for run in runs), flush=True)


if __name__ == "__main__":
    main()

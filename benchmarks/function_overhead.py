"""Seconds that a trial of a training function costs after start-up, when it does no work.

    python benchmarks/function_overhead.py [--trials 40]

Each figure is the mean time from one search trial's start to the next, with one worker, over the
later half of the trials. Plain Optuna also stores its study in SQLite, but starts no process for
a trial.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

# This is idle.py. It notes when each trial starts, but for the reference, which has no dropout.
IDLE_FUNCTION = """
import random
import time

def train(attn_dropout=0.0, mlp_dropout=0.0):
    if attn_dropout or mlp_dropout:
        with open("starts.txt", "a") as file:
            print(time.perf_counter(), file=file)
    bowl = 1 + (attn_dropout - 0.3) ** 2 + (mlp_dropout - 0.2) ** 2
    return {"test_loss": bowl + random.random() / 100}
"""
PLAIN_OPTUNA = """
import optuna
import idle

def objective(trial):
    attn_dropout = trial.suggest_float("attn", 0, 0.9)
    mlp_dropout = trial.suggest_float("mlp", 0, 0.9)
    return idle.train(attn_dropout, mlp_dropout)["test_loss"]

sampler = optuna.samplers.{sampler}Sampler(seed=0)
study = optuna.create_study(storage="sqlite:///study.db", sampler=sampler)
study.optimize(objective, n_trials={n_trials})
"""
SWEEP_OF_SAMPLER = {"Random": "random", "GP": "search"}


def dropsweep_command(sampler: str, n_trials: int) -> list[str]:
    command = [sys.executable, "-m", "dropsweep", "-m"]
    command += ["--allow", "idle.py", "trainer=function", "trainer._target_=idle.train"]
    command += ["confirm.seeds=0", "device=cpu", f"sweep={SWEEP_OF_SAMPLER[sampler]}"]
    command += [f"sweep.n_points={n_trials}", "hydra.sweeper.n_jobs=1"]
    return command


def optuna_command(sampler: str, n_trials: int) -> list[str]:
    return [sys.executable, "-c", PLAIN_OPTUNA.format(sampler=sampler, n_trials=n_trials)]


def seconds_a_trial(command: list[str], imports: str = "") -> float:
    """Run a command that sweeps idle.py, with `imports` at the top of that file."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "idle.py").write_text(imports + IDLE_FUNCTION)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        lines = Path(folder, "starts.txt").read_text().split()
    starts = [float(line) for line in lines]
    later = starts[len(starts) // 2 :]
    return (later[-1] - later[0]) / (len(later) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=40)
    n_trials = parser.parse_args().trials

    print("| sampler | dropsweep | dropsweep, file imports torch | plain Optuna |")
    print("|---|---|---|---|")
    for sampler in SWEEP_OF_SAMPLER:
        command = dropsweep_command(sampler, n_trials)
        ours = seconds_a_trial(command)
        with_torch = seconds_a_trial(command, imports="import torch")
        plain = seconds_a_trial(optuna_command(sampler, n_trials))
        print(f"| {sampler} | {ours:.3f} s | {with_torch:.3f} s | {plain:.3f} s |", flush=True)


if __name__ == "__main__":
    main()

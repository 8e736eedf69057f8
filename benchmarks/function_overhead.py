"""Seconds that a trial of a training function or a command costs after start-up, with no work.

    python benchmarks/function_overhead.py [--trials 40]

Each figure is the mean time from one search trial's start to the next, with one worker, over the
later half of the trials. Plain Optuna also stores its study in SQLite, but starts no process for
a trial. A command's figure is what it costs beyond running that command alone.
"""

import argparse
import subprocess
import sys
import tempfile
import time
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
# This is idle.pl, which does the same as a command.
IDLE_PROGRAM = """
use Time::HiRes "time";
my ($attn, $mlp, $seed) = @ARGV;
if ($attn + $mlp) {
    open(my $file, ">>", "starts.txt");
    printf $file "%.6f\\n", time;
}
srand($seed);
printf "loss %.9f\\n", 1 + ($attn - 0.3) ** 2 + ($mlp - 0.2) ** 2 + rand() / 100;
"""
SWEEP_OF_SAMPLER = {"Random": "random", "GP": "search"}


def sweep_command(sampler: str, n_trials: int) -> list[str]:
    command = [sys.executable, "-m", "dropsweep", "-m"]
    command += ["confirm.seeds=0", "device=cpu", f"sweep={SWEEP_OF_SAMPLER[sampler]}"]
    command += [f"sweep.n_points={n_trials}", "hydra.sweeper.n_jobs=1"]
    return command


def function_sweep(sampler: str, n_trials: int) -> list[str]:
    function = ["--allow", "idle.py", "trainer=function", "trainer._target_=idle.train"]
    return [*sweep_command(sampler, n_trials), *function]


def program_sweep(sampler: str, n_trials: int) -> list[str]:
    program = ["perl", "idle.pl", "{attn_dropout}", "{mlp_dropout}", "{seed}"]
    return [*sweep_command(sampler, n_trials), "trainer.test_loss=loss", "--", *program]


def seconds_of_program_alone(n_runs: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "idle.pl").write_text(IDLE_PROGRAM)
        command = ["perl", "idle.pl", "0.1", "0.1", "1"]
        start = time.perf_counter()
        for _ in range(n_runs):
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return (time.perf_counter() - start) / n_runs


def optuna_command(sampler: str, n_trials: int) -> list[str]:
    return [sys.executable, "-c", PLAIN_OPTUNA.format(sampler=sampler, n_trials=n_trials)]


def seconds_a_trial(command: list[str], imports: str = "") -> float:
    """Run a command that sweeps idle.pl, or idle.py with `imports` at its top."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "idle.py").write_text(imports + IDLE_FUNCTION)
        Path(folder, "idle.pl").write_text(IDLE_PROGRAM)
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

    alone = seconds_of_program_alone(n_trials)
    print("| sampler | a function | its file imports torch | a command | plain Optuna |")
    print("|---|---|---|---|---|")
    for sampler in SWEEP_OF_SAMPLER:
        figures = [
            seconds_a_trial(function_sweep(sampler, n_trials)),
            seconds_a_trial(function_sweep(sampler, n_trials), imports="import torch"),
            seconds_a_trial(program_sweep(sampler, n_trials)) - alone,
            seconds_a_trial(optuna_command(sampler, n_trials)),
        ]
        cells = " | ".join(f"{seconds:.3f} s" for seconds in figures)
        print(f"| {sampler} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

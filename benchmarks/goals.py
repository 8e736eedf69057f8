"""What dropsweep's speed is held to, and the table that sets the measured ratios beside that."""

from dataclasses import dataclass

from cases import CASES

ANSWER = "answer"  # not a trial, but whole commands: see time_to_answer.py


@dataclass(frozen=True)
class Goal:
    title: str
    cases: list[str]
    at_least: float
    aim: float

    def row(self, ratios):
        """By its slowest case, of those that were measured. None if none was."""
        measured = [ratios[name] for name in self.cases if name in ratios]
        if not measured:
            return None
        lowest = min(measured)
        cells = [
            self.title,
            f"{len(measured)} of {len(self.cases)}",
            f"{lowest:.2f}",
            f"{self.at_least:g}",
            f"{self.aim:g}",
            "yes" if lowest >= self.at_least else "no",
        ]
        return f"| {' | '.join(cells)} |"


def _starting_with(start):
    return [name for name in CASES if name.startswith(start)]


GOALS = [
    Goal("the default trial, against JAX", ["default"], at_least=3, aim=3.5),
    Goal("every shape, against JAX", _starting_with("hidden"), at_least=2, aim=3),
    Goal("model=cnn, against PyTorch", _starting_with("cnn"), at_least=1.5, aim=2),
    Goal("your own module, against PyTorch", ["own residual", "own cnn"], at_least=1, aim=1.5),
    Goal("a winner, against 30 stock trials", [ANSWER], at_least=15, aim=20),
]


def print_goals(ratios):
    """`ratios` says how many times as fast each measured case was."""
    print("\n| goal | cases measured | the lowest ratio | at least | the aim | reached |")
    print("|---|---|---|---|---|---|")
    for goal in GOALS:
        if row := goal.row(ratios):
            print(row)

"""What a verdict has to say of a user's command, which may hand back very little."""

import math
from collections.abc import Iterator

from dropsweep.config.command import COMMAND_NAME, Command, parse_command
from dropsweep.core import measures
from dropsweep.core.trial import Phase, Record
from dropsweep.verdict.finding import Finding

_ROUNDING = 1e-6
_RESULTS = (
    measures.TEST_LOSS,
    measures.TEST_SCORE,
    measures.TRAIN_LOSS,
    measures.HOLDOUT_LOSS,
    measures.HOLDOUT_SCORE,
)
_RETURNED_LINES = (
    'return {"test_loss": val_loss, "test_score": val_accuracy, "train_eval_loss": train_loss,',
    '        "holdout_loss": holdout_losses}',
)
_PRINTED_LINES = (
    '{"test_loss": 0.34, "test_score": 0.88, "train_eval_loss": 0.21,',
    ' "holdout_loss": [0.02, 1.3, ...]}    (both printed as one line)',
)
_LABEL_LINES = (
    "'trainer.test_loss=TEXT' 'trainer.test_score=TEXT' 'trainer.train_eval_loss=TEXT'",
    "'trainer.holdout_loss=TEXT'",
)


def command_of(finding: Finding) -> Command | None:
    """None if it was no command's sweep, or only the tables were copied."""
    text = finding.configured(f"trainer.{COMMAND_NAME}")
    return parse_command(text) if text else None


def takes_no_seed(finding: Finding) -> bool:
    return command_of(finding) is not None and finding.configured("trainer.seed_key") is None


def how_to_pass_a_seed(finding: Finding) -> str:
    command = command_of(finding)
    if command and command.is_app:
        return "name the app's key for it with trainer.seed_key"
    return "put {seed} in the command"


def on_seeds(finding: Finding) -> Iterator[str]:
    if takes_no_seed(finding) and not finding.decision.seeds_are_alike:
        yield (
            "The command takes no seed, so no run can be repeated exactly. The intervals include "
            f"that luck. To pass one, {how_to_pass_a_seed(finding)}."
        )
    for repeat in finding.decision.records_in(Phase.REPEAT):
        for first in finding.decision.records_of(repeat.setting, Phase.REFERENCE):
            if first.seed == repeat.seed and _differ(first, repeat):
                yield (
                    f"One setting and seed gave two results, in trials {first.number} and "
                    f"{repeat.number}: the seed does not fix all that is random. The intervals "
                    "include that luck, but training again will not give the same model."
                )


def _differ(first: Record, second: Record) -> bool:
    for measure in (measures.TEST_LOSS, measures.TEST_SCORE):
        if not first.metrics.has(measure) or not second.metrics.has(measure):
            continue
        if not math.isclose(first.metrics[measure], second.metrics[measure], rel_tol=_ROUNDING):
            return True
    return False


def lone_number_note(finding: Finding) -> str | None:
    """None unless each of a command's trials gave just one number."""
    measured = [each for each in _RESULTS if finding.decision.has(each)]
    if command_of(finding) is None or len(measured) != 1:
        return None
    meaning = "a score, so higher is better"
    if measured == [measures.TEST_LOSS]:
        meaning = "a loss, so lower is better"
        if not _has_labels(finding):
            meaning += " (if it is a score, add trainer.direction=maximize)"
    return (
        f"This verdict rests on one number a run, taken as {meaning}. It chose the rates too, so "
        "it flatters them. The first line below would give a gap, with the training loss measured "
        "with dropout off, and the second a holdout:"
    )


def lines_for_more_numbers(finding: Finding) -> tuple[str, str]:
    command = command_of(finding)
    if _has_labels(finding):
        return _LABEL_LINES
    return _RETURNED_LINES if command and command.is_app else _PRINTED_LINES


def _has_labels(finding: Finding) -> bool:
    return any(finding.configured(f"trainer.{name}") for name in ("test_loss", "test_score"))

"""What the checks have found, in words, each with the command to run next."""

import shlex
from dataclasses import dataclass
from typing import assert_never

from dropsweep.config.app_command import AppCommand
from dropsweep.config.command import split_at_command
from dropsweep.config.overrides import key_of
from dropsweep.core.setting import is_app_key, own_name
from dropsweep.report.of_commands import (
    command_of,
    lines_for_more_numbers,
    lone_number_note,
    takes_no_seed,
)
from dropsweep.report.units import score_unit
from dropsweep.storage.columns import column_of
from dropsweep.storage.manifest import Kind
from dropsweep.verdict import checks
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.gain import AMPLE_SEEDS
from dropsweep.verdict.keys import known_values_of
from dropsweep.verdict.recommendation import Doubt

_STUDY_NAME_KEY = "hydra.sweeper.study_name"
_SEEDS_KEY = "confirm.seeds"
_LR_KEY = "optimizer.lr"
_LOW_LR = 0.001  # for a sweep whose own is not known
_MORE = 3  # times the epochs or the seeds
_MIN_EPOCHS = 10


@dataclass(frozen=True)
class Advice:
    message: str
    command: str | None  # None if no key of ours would help
    code: tuple[str, ...] = ()  # lines for the user's own program

    @property
    def lines(self) -> list[str]:
        """What is shown under the message, to be copied."""
        return [self.command] if self.command else list(self.code)


def advise(finding: Finding, concern: checks.Concern) -> Advice:
    match concern:
        case checks.ManyDiverged():
            return _on_divergence(finding, concern)
        case checks.LearnedNothing():
            return _on_learning_nothing(finding, concern)
        case checks.AtEdge():
            return _on_edge(finding, concern)
        case checks.TooShort():
            return _on_short_training(finding, concern)
        case checks.HardlyOverfits():
            return _on_little_overfitting(finding, concern)
        case checks.NoisySeeds():
            return _on_noisy_seeds(finding, concern)
        case checks.LowerEarlier():
            return _on_earlier_best(concern)
        case checks.ScoreRisesWithLoss():
            return _on_score_direction()
    assert_never(concern)


def on_lone_number(finding: Finding) -> list[Advice]:
    note = lone_number_note(finding)
    return [Advice(note, command=None, code=lines_for_more_numbers(finding))] if note else []


def continuation(finding: Finding) -> list[str] | None:
    """The arguments that confirm further, less the folder. None if that would settle nothing."""
    if finding.manifest is None or finding.manifest.kind != Kind.SWEEP:
        return None
    if takes_no_seed(finding) and finding.decision.seeds_are_alike:
        return None
    arguments = finding.manifest.command
    recommendation = finding.recommendation
    if recommendation.doubt == Doubt.FEW_SEEDS and recommendation.judgement:
        n_seeds = max(2 * recommendation.judgement.change.n_seeds, AMPLE_SEEDS)
        arguments = _with_override(arguments, _SEEDS_KEY, str(n_seeds))
    elif recommendation.doubt == Doubt.UNCONFIRMED and finding.decision.best_loss:
        arguments = _with_override(arguments, _SEEDS_KEY, str(AMPLE_SEEDS))
    elif recommendation.doubt not in (Doubt.NOT_FINISHED, Doubt.NOT_STORED):
        return None
    return arguments


def _on_divergence(finding: Finding, concern: checks.ManyDiverged) -> Advice:
    message = (
        f"{concern.n_diverged} of {concern.n_trials} trials diverged. Try a lower learning rate."
    )
    return Advice(message, _with_lower_lr(finding))


def _on_learning_nothing(finding: Finding, concern: checks.LearnedNothing) -> Advice:
    unit = score_unit(finding.decision)
    message = (
        f"The reference learned nothing: its {unit.label} is {unit.level(concern.score)}, and "
        f"giving every example the same answer scores {unit.level(concern.chance_score)}. "
        "Look at the data, or try another learning rate."
    )
    return Advice(message, _with_lower_lr(finding))


def _on_edge(finding: Finding, concern: checks.AtEdge) -> Advice:
    name = own_name(column_of(concern.key))
    message = f"The best {name}, {concern.value:g}, is at the edge of the range searched. Widen it."
    if finding.configured("sweep.name") == "grid":
        tried = known_values_of(concern.key, finding.decision.searched)
        values = sorted({concern.wider_low, concern.wider_high, *tried})
        wider = ",".join(f"{value:g}" for value in values)
    else:
        wider = f"interval({concern.wider_low:g},{concern.wider_high:g})"
    return Advice(message, _command_with(finding, concern.key, wider))


def _on_short_training(finding: Finding, concern: checks.TooShort) -> Advice:
    epoch = "step" if finding.decision.rule.is_of_users_training else "epoch"
    message = (
        "Training looks too short: the reference's test loss had not settled by "
        f"{epoch} {concern.last_epoch}."
    )
    n_epochs = max(_MIN_EPOCHS, _MORE * concern.n_epochs)
    return Advice(message, _with_epochs(finding, n_epochs))


def _on_little_overfitting(finding: Finding, concern: checks.HardlyOverfits) -> Advice:
    reference = concern.reference
    message = (
        f"The model hardly overfits (without dropout, a loss of {reference.train_loss:.3f} on "
        f"training data and {reference.test_loss:.3f} on test data), so dropout has little to "
        "fix. It would matter more in longer training."
    )
    return Advice(message, _with_epochs(finding, _MORE * concern.n_epochs))


def _on_noisy_seeds(finding: Finding, concern: checks.NoisySeeds) -> Advice:
    unit = score_unit(finding.decision)
    tolerance = unit.amount(finding.decision.rule.tolerance)
    message = (
        f"Seeds alone move {unit.label} by {unit.amount(concern.deviation)} (sd), against a "
        f"tolerance of {tolerance}, so luck decides who clears the floor. Average over more seeds."
    )
    first = 1 if command_of(finding) else 0  # as in conf/trainer/command.yaml
    seeds = f"range({first},{first + _MORE * concern.n_seeds})"
    return Advice(message, _command_with(finding, "seed", seeds))


def _on_earlier_best(concern: checks.LowerEarlier) -> Advice:
    message = (
        f"Without dropout, the test loss was {concern.lowest_loss:.4g} at step {concern.step}, "
        f"and {concern.last_loss:.4g} at the end. Stopping there may gain as much as dropout "
        "does. To compare like with like, have the function return its best step's results."
    )
    return Advice(message, command=None)


def _on_score_direction() -> Advice:
    message = (
        "The trials with a higher test loss have a higher test_score. If that is an error, where "
        "lower is better, the floor and the verdict are wrong: return 1 less the error."
    )
    return Advice(message, command=None)


def _with_lower_lr(finding: Finding) -> str | None:
    """A user's own training has neither our learning rate nor our epochs to change."""
    if finding.decision.rule.is_of_users_training:
        return None
    lr = finding.configured(_LR_KEY)
    lower_lr = _LOW_LR
    if isinstance(lr, float):
        lower_lr = lr / 10
    return _command_with(finding, _LR_KEY, f"{lower_lr:g}")


def _with_epochs(finding: Finding, n_epochs: int) -> str | None:
    if finding.decision.rule.is_of_users_training:
        return None
    return _command_with(finding, "epochs", str(n_epochs))


def _command_with(finding: Finding, key: str, value: str) -> str | None:
    """The sweep's own command with one override replaced. It starts a study of its own."""
    ours, rest = split_at_command(_arguments(finding))
    ours = [each for each in ours if key_of(each) != _STUDY_NAME_KEY]
    if not is_app_key(key):
        return shlex.join(["dropsweep", *_with_override([*ours, *rest], key, value)])
    if not rest:
        return None  # the app's command is in a config file
    separator, *words = rest
    app_command = AppCommand.of(words).with_values({own_name(key): value})
    return shlex.join(["dropsweep", *ours, separator, *app_command.words])


def _with_override(arguments: list[str], key: str, value: str) -> list[str]:
    ours, rest = split_at_command(arguments)
    kept = [argument for argument in ours if key_of(argument) != key]
    return [*kept, f"{key}={value}", *rest]


def _arguments(finding: Finding) -> list[str]:
    if finding.manifest:
        return finding.manifest.command
    return ["-m"]

"""What `dropsweep status` says of a folder. It only reads."""

import shlex
import time
from pathlib import Path

from dropsweep.core import measures
from dropsweep.core.setting import Condition
from dropsweep.core.trial import Phase
from dropsweep.core.winner import decide_each_condition
from dropsweep.errors import DropsweepError
from dropsweep.report.durations import duration_text, time_left_text
from dropsweep.report.first_line import first_line, single_run_line
from dropsweep.report.resuming import resume_command
from dropsweep.report.units import unit_of
from dropsweep.report.wording import describe, describe_setting
from dropsweep.storage import layout
from dropsweep.storage.manifest import Kind, Manifest
from dropsweep.storage.presence import SweepNote, TrialNote
from dropsweep.storage.snapshot import Snapshot, snapshot_of
from dropsweep.system.files import shorter
from dropsweep.verdict.analysis import analyse
from dropsweep.verdict.confirmation import Confirmation
from dropsweep.verdict.finding import Finding

_LEADERS_MEASURES = (measures.GAP, measures.TEST_LOSS, measures.TEST_SCORE)
# A sweep renews its note every second or two.
_LONG_SILENCE_SECONDS = 120


def status_lines(path: Path) -> list[str]:
    snapshot = snapshot_of(path)
    if snapshot.is_running:
        return _running_lines(snapshot)
    if snapshot.has_finished:
        return _finished_lines(snapshot)
    if snapshot.manifest:
        return _stopped_lines(snapshot, snapshot.manifest)
    if snapshot.records:
        headline = f"Unknown: with no {layout.MANIFEST_FILE}, nothing says whether it finished."
        return [headline, *_count_lines(snapshot), *_leader_lines(snapshot)]
    if (path / layout.SWEEP_LOCK).exists():
        return ["Stopped before its first trial. Run its command again."]
    raise DropsweepError(
        f"{shorter(path)} is not the folder of a run or a sweep: it has no {layout.MANIFEST_FILE}."
    )


def _running_lines(snapshot: Snapshot) -> list[str]:
    headline = "Running"
    if snapshot.command:
        headline += f" on {snapshot.command.host}, as process {snapshot.command.process}"
    return [
        f"{headline}: {_prospect(snapshot)}.",
        *_count_lines(snapshot),
        *map(_training_line, snapshot.training),
        *_leader_lines(snapshot),
    ]


def _prospect(snapshot: Snapshot) -> str:
    if snapshot.sweep:
        return _prospect_of_sweep(snapshot.sweep)
    kind = snapshot.manifest.kind if snapshot.manifest else None
    if kind == Kind.STOCK:
        return "a stock sweeper does not say how much is left"
    if kind == Kind.SINGLE and snapshot.training:
        return _prospect_of_run(snapshot.training[-1])
    if kind == Kind.SINGLE:
        return "loading its data or writing its report"
    return "loading its data and trying the model"


def _prospect_of_sweep(note: SweepNote) -> str:
    if note.n_trials == 0:
        return "judging its trials and writing the report"
    text = time_left_text(note)
    silence = time.time() - note.written
    if silence > _LONG_SILENCE_SECONDS:
        text += f". That was {duration_text(silence)} ago, so it may be suspended or stuck"
    return text


def _prospect_of_run(note: TrialNote) -> str:
    if not note.n_epochs or not note.epoch:
        return "the time left is not known"
    seconds_an_epoch = note.seconds_to_epoch / note.epoch
    return f"about {duration_text(seconds_an_epoch * (note.n_epochs - note.epoch))} left"


def _finished_lines(snapshot: Snapshot) -> list[str]:
    lines = ["Finished.", *_count_lines(snapshot)]
    latest = analyse(snapshot.folder.path / layout.RESULTS_FILE)[-1]
    if not latest.findings:
        lines.append(single_run_line(latest))
    for finding in latest.findings:
        lines.append(f"{_title('Verdict', finding)}: {first_line(finding)}")
    page = snapshot.folder.path / layout.REPORT_FILE
    if page.exists():
        lines.append(f"Report: {shorter(page)}")
    return lines


def _stopped_lines(snapshot: Snapshot, manifest: Manifest) -> list[str]:
    # A cluster's jobs outlive a command that was killed.
    return [
        "Stopped.",
        *_count_lines(snapshot),
        *map(_training_line, snapshot.training),
        *_leader_lines(snapshot),
        *_resume_lines(snapshot, manifest),
    ]


def _resume_lines(snapshot: Snapshot, manifest: Manifest) -> list[str]:
    if manifest.kind == Kind.STOCK:
        return ["A stock sweeper cannot resume. `dropsweep report` judges the trials that it has."]
    title = "To resume" if manifest.kind == Kind.SWEEP else "To run it again"
    path = snapshot.folder.path
    origin = snapshot.folder.origin()
    if origin == Path.cwd():
        return [f"{title}:", f"  {resume_command(manifest, shorter(path))}"]

    # The command's own paths may be relative.
    command = resume_command(manifest, str(path))
    if origin is None:
        return [f"{title}, from where it was started:", f"  {command}"]
    return [f"{title}:", f"  cd {shlex.quote(str(origin))} && {command}"]


def _count_lines(snapshot: Snapshot) -> list[str]:
    """Such as "Trials: 3 reference, 12 of 30 search; 1 failed"."""
    n_planned = snapshot.n_planned
    counts = []
    for phase in (Phase.REFERENCE, Phase.REPEAT, Phase.SEARCH, Phase.CONFIRM):
        count = snapshot.count(phase)
        if phase == Phase.SEARCH and n_planned > count:
            counts.append(f"{count} of {n_planned} {phase}")
        elif count:
            counts.append(f"{count} {phase}")
    if not counts:
        return []
    line = f"Trials: {', '.join(counts)}"
    n_broken = sum(record.is_broken for record in snapshot.records)
    if n_broken:
        line += f"; {n_broken} failed or diverged"
    return [line]


def _training_line(note: TrialNote) -> str:
    progress = f"for {duration_text(time.time() - note.started)}"
    if note.epoch and note.n_epochs:
        progress += f", {note.epoch} of {note.n_epochs} epochs done"
    elif note.epoch:
        progress += f", past step {note.epoch}"
    return f"Training: trial {note.number} ({note.purpose}) {note.values}, {progress}"


def _leader_lines(snapshot: Snapshot) -> list[str]:
    """What the winner rule makes of the rows so far. It is not the verdict."""
    swept = [record for record in snapshot.records if record.phase != Phase.SINGLE]
    lines = []
    for decision in decide_each_condition(swept):
        leader = decision.answer
        if leader is None or not decision.has_answer:
            continue
        finding = Finding(Confirmation(decision, examples={}), snapshot.manifest)
        name = finding.reference_name
        if decision.winner:
            name = describe_setting(finding, leader.setting)
        figures = []
        for measure in filter(leader.metrics.has, _LEADERS_MEASURES):
            unit = unit_of(decision, measure)
            figures.append(f"{unit.label} {unit.level(leader.metrics[measure])}")
        title = _title("Leader so far", finding)
        lines.append(f"{title}: {name} (trial {leader.first.number}), {', '.join(figures)}")
    return lines


def _title(title: str, finding: Finding) -> str:
    condition = finding.decision.condition
    swept_data = finding.manifest.data if finding.manifest else []
    if not condition and len(swept_data) > 1:
        # The other conditions have no rows yet, so the table shows no difference.
        condition = Condition(swept_data[finding.data_index].condition)
    return f"{title} for {describe(condition)}" if condition else title

"""What report.html says, apart from its markup, which is in report.html.j2."""

import shlex
from dataclasses import dataclass

from dropsweep.core.measures import GAP, TEST_LOSS, TEST_SCORE
from dropsweep.core.trial import Role
from dropsweep.report import tables
from dropsweep.report.finding_text import FindingText, text_of
from dropsweep.report.first_line import first_line, single_run_line
from dropsweep.report.gain_axis import GainAxis, gain_axis
from dropsweep.report.notes import commonest_errors, unfinished_note
from dropsweep.report.rivals import on_rivals
from dropsweep.report.tables import TextTable
from dropsweep.report.units import score_unit, unit_of
from dropsweep.report.wording import describe
from dropsweep.storage.manifest import DataFacts, Manifest
from dropsweep.verdict.analysis import Analysis
from dropsweep.verdict.finding import Finding

_OVERVIEW_LABELS = {GAP: "gap", TEST_LOSS: "test loss", TEST_SCORE: "test score"}


@dataclass(frozen=True)
class PageFigure:
    file_stem: str
    title: str
    is_wide: bool
    png: bytes


@dataclass(frozen=True)
class Glossary:
    """What differs between sweeps in the page's explanation of its terms."""

    has_gap: bool
    has_floor: bool
    is_finished: bool
    n_folds: int
    score: str
    tolerance: str
    winner: str  # what the winner has, such as "best test loss"


@dataclass(frozen=True)
class FindingSection:
    text: FindingText
    gains: GainAxis | None
    figures: list[PageFigure]
    glossary: Glossary
    objective: str
    has_early_stop: bool
    has_fitted_surface: bool


@dataclass(frozen=True)
class SingleRunSection:
    line: str
    remarks: list[str]
    figures: list[PageFigure]


@dataclass(frozen=True)
class ProvenanceList:
    command: str
    entries: list[tuple[str, str]]  # a term and its description


@dataclass(frozen=True)
class SweepSection:
    name: str
    findings: list[FindingSection]
    single_run: SingleRunSection | None  # in place of findings
    unfinished_note: str
    errors: list[str]
    trials: TextTable
    provenance: ProvenanceList | None


def sweep_section(analysis: Analysis, galleries: list[list[PageFigure]]) -> SweepSection:
    """`galleries` has the figures of each finding, or those of the single run."""
    findings = []
    single_run = None
    if analysis.findings:
        for finding, figures in zip(analysis.findings, galleries, strict=True):
            findings.append(_finding_section(analysis, finding, figures))
    else:
        (figures,) = galleries
        remarks = list(on_rivals(analysis.last_run))
        single_run = SingleRunSection(single_run_line(analysis), remarks, figures)

    return SweepSection(
        name=analysis.name,
        findings=findings,
        single_run=single_run,
        unfinished_note=unfinished_note(analysis),
        errors=commonest_errors(analysis),
        trials=tables.trials(analysis.results, _model_trial(analysis)),
        provenance=_provenance(analysis.manifest),
    )


def _model_trial(analysis: Analysis) -> int | None:
    """The trial that gave the model to use, if there is just one."""
    if len(analysis.findings) != 1:
        return None
    (finding,) = analysis.findings
    if finding.model_role is None:
        return None
    return finding.decision.model_record(finding.model_role).number


def _finding_section(
    analysis: Analysis, finding: Finding, figures: list[PageFigure]
) -> FindingSection:
    decision = finding.decision
    return FindingSection(
        text=text_of(finding, analysis),
        gains=gain_axis(finding),
        figures=figures,
        glossary=_glossary(finding),
        objective=decision.objective.name,
        has_early_stop=Role.EARLY_STOP in decision.roles,
        has_fitted_surface=finding.surface.is_fitted,
    )


def _glossary(finding: Finding) -> Glossary:
    decision = finding.decision
    score = score_unit(decision)
    if decision.objective.has_floor:
        winner = "smallest gap at or above the floor"
    else:
        winner = f"best {unit_of(decision, decision.objective.ranking).label}"
    return Glossary(
        has_gap=decision.has(GAP),
        has_floor=decision.floor.level is not None,
        is_finished=decision.is_finished,
        n_folds=finding.n_folds,
        score=score.label,
        tolerance=score.amount(decision.rule.tolerance),
        winner=winner,
    )


def _provenance(manifest: Manifest | None) -> ProvenanceList | None:
    if manifest is None:
        return None
    entries = []
    for facts in manifest.data:
        if facts.n_train:  # a training function's data is unknown to us
            entries.append((f"data {describe(facts.condition)}", _describe_data(facts)))
    for entry in manifest.provenance:
        versions = ", ".join(f"{name} {version}" for name, version in entry.versions.items())
        entries.append((f"from trial {entry.first_trial}", f"{entry.device}; {versions}"))
    return ProvenanceList(shlex.join(["dropsweep", *manifest.command]), entries)


def _describe_data(facts: DataFacts) -> str:
    task = f"{facts.n_classes} classes" if facts.n_classes else "regression"
    return f"{facts.sizes}; {task}; fingerprint {facts.fingerprint}"


def overview(analyses: list[Analysis]) -> TextTable:
    """Every verdict side by side, with the numbers of the model that it names."""
    rows = []
    for analysis in analyses:
        for finding in analysis.findings:
            name = f"{analysis.name} {describe(finding.decision.condition)}"
            rows.append([name, *_model_levels(finding), first_line(finding)])
        if not analysis.findings:
            blanks = [""] * len(_OVERVIEW_LABELS)
            rows.append([analysis.name, *blanks, single_run_line(analysis)])
    return TextTable(["sweep", *_OVERVIEW_LABELS.values(), "verdict"], rows)


def _model_levels(finding: Finding) -> list[str]:
    levels = []
    for measure in _OVERVIEW_LABELS:
        unit = unit_of(finding.decision, measure)
        levels.append(unit.level(finding.model_metric(measure)))
    return levels

"""The content of verdict.json, which is for programs to read."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from dropsweep.storage.layout import VERDICT_FILE
from dropsweep.system.files import write_json
from dropsweep.verdict.analysis import Analysis
from dropsweep.verdict.confirmation import Comparison
from dropsweep.verdict.finding import Finding
from dropsweep.verdict.intervals import Change
from dropsweep.verdict.judgement import Judgement
from dropsweep.verdict.paired_runs import Aspect


def save_verdict(folder: Path, analysis: Analysis) -> None:
    """A single run has none."""
    if analysis.findings:
        write_json(folder / VERDICT_FILE, verdict_of(analysis))


def verdict_of(analysis: Analysis) -> dict[str, Any]:
    if len(analysis.findings) == 1:
        return _verdict(analysis.findings[0])
    verdicts = []
    for finding in analysis.findings:
        condition = dict(finding.decision.condition)
        verdicts.append({"condition": condition, **_verdict(finding)})
    return {"conditions": verdicts}


def _verdict(finding: Finding) -> dict[str, Any]:
    recommendation = finding.recommendation
    score = finding.decision.rule.score
    verdict: dict[str, Any] = {"recommendation": recommendation.name}
    if recommendation.doubt:
        verdict["model"] = str(recommendation.role) if recommendation.role else None
    verdict["params"] = finding.model_overrides
    verdict["score"] = score.name if score else None
    verdict["gain"] = _share(finding.of_dropout)
    verdict["gain_over_current"] = _share(finding.over_current)
    if finding.keeps_current and finding.of_dropout:
        verdict["gain_over_current"] = {"share": 0.0, "low": 0.0, "high": 0.0}
    verdict["beats_guessing"] = finding.beats_guessing
    verdict["changes"] = _changes_by_role(finding.comparisons)
    if finding.scale:
        levels = {"network": finding.scale.network, **finding.scale.rivals}
        verdict["for_scale"] = {name: asdict(level) for name, level in levels.items()}
        verdict["possible_leak"] = finding.rivals.telling_columns
    return verdict


def _share(judgement: Judgement | None) -> dict[str, float] | None:
    """Always of the loss, even if the score has decided."""
    gain = judgement.comparison.judged.gain_in(Aspect.LOSS) if judgement else None
    if gain is None or not gain.is_share:
        return None
    interval = gain.interval()
    return {"share": gain.size, "low": interval.low, "high": interval.high}


def _changes_by_role(comparisons: list[Comparison]) -> dict[str, Any]:
    by_role = {}
    for comparison in comparisons:
        for role in comparison.roles:
            changes = comparison.changes
            by_role[str(role)] = {str(aspect): _numbers(changes.get(aspect)) for aspect in Aspect}
    return by_role


def _numbers(change: Change | None) -> dict[str, float] | None:
    if change is None:
        return None
    interval = change.interval()
    return {"change": change.mean, "low": interval.low, "high": interval.high}

"""The winner rule: the one place that says which settings a table of results puts forward."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import pstdev

import numpy as np

from dropsweep.core.decision import Decision
from dropsweep.core.floor import Floor
from dropsweep.core.measures import TEST_LOSS, TEST_SCORE, Measure
from dropsweep.core.objectives import HIGHEST_SCORE, LOWEST_LOSS, Objective
from dropsweep.core.rule import WinnerRule
from dropsweep.core.setting import Condition, Setting, condition_keys_in
from dropsweep.core.sites import Site, ends_like_rate, find_sites, is_listed
from dropsweep.core.summary import Summary, summarise_settings
from dropsweep.core.trial import Phase, Record, Role, State, have_only_scores
from dropsweep.core.values import canonical, is_number

# The floor follows the mean of this many best scores, so that one lucky trial cannot raise it.
SCORES_THAT_SET_THE_FLOOR = 3


def decide_each_condition(
    records: Iterable[Record],
    tolerance: float | None = None,
    objective: str | None = None,
    current: Setting | None = None,
) -> list[Decision]:
    """One decision for each sweep and condition, by default under the rule that its rows state."""
    by_sweep: dict[str, list[Record]] = {}
    for record in records:
        by_sweep.setdefault(record.sweep, []).append(record)

    decisions = []
    for sweep_records in by_sweep.values():
        for condition, its_records in _by_condition(sweep_records).items():
            rule = WinnerRule.stated_in(its_records, tolerance, objective)
            decisions.append(decide(its_records, rule, condition, current))
    return decisions


def decide(
    records: Sequence[Record],
    rule: WinnerRule,
    condition: Condition | None = None,
    current: Setting | None = None,
) -> Decision:
    """Apply the rule to the trials of one condition, of which there may be none yet.

    `current` is the setting that the user's config has.
    """
    objective = _attainable_objective(rule.objective, records)
    settings = list(dict.fromkeys(record.setting for record in records))
    sites = [site for site in _sites_of(settings, rule) if not _was_left_on(site, records, rule)]
    searched = _complete_on_every_seed(records)
    is_finished = _are_finished(records)
    reference = _best_reference(records, sites, objective.quality.when(is_finished))
    floor = _floor_under(searched, reference, rule.tolerance)

    rivals = searched
    if reference is not None:
        # A grid's own cell without dropout could beat the reference only by the luck of its seed.
        rivals = [summary for summary in searched if summary.setting.has_dropout(sites)]

    candidates = rivals
    if objective.has_floor:
        candidates = [rival for rival in rivals if not floor.excludes(rival.metrics.test_score)]

    winner = _best(candidates, objective.ranking)
    if winner and reference and not _beats(winner, reference, objective, floor):
        winner = None

    best_loss = _confirmed_best_loss(records, rivals)
    if best_loss is None:
        safe_rivals = _keeping_the_score(rivals, reference, rule.tolerance, is_finished)
        measure = TEST_SCORE if have_only_scores(records) else TEST_LOSS
        best_loss = _best(safe_rivals or rivals, measure.when(is_finished))

    return Decision(
        rule=replace(rule, objective=objective),
        condition=condition or Condition(),
        records=list(records),
        keys=_keys_of(settings),
        sites=sites,
        floor=floor,
        reference=reference,
        searched=searched,
        candidates=candidates,
        winner=winner,
        best_loss=best_loss,
        current=_summary_of_current(records, current),
        is_finished=is_finished,
    )


def _by_condition(records: list[Record]) -> dict[Condition, list[Record]]:
    """Group one sweep's trials by the data.* keys in which they differ."""
    data_keys: dict[str, None] = {}
    for record in records:
        data_keys.update(dict.fromkeys(condition_keys_in(record.values)))

    varied_keys = []
    for key in data_keys:
        meanings = {canonical(record.values.get(key)) for record in records}
        if len(meanings) > 1:
            varied_keys.append(key)

    groups: dict[Condition, list[Record]] = {}
    for record in records:
        condition = Condition({key: record.values.get(key) for key in varied_keys})
        groups.setdefault(condition, []).append(record)
    return groups


def _attainable_objective(wanted: Objective, records: Sequence[Record]) -> Objective:
    """The test loss stands in if the trials lack what the wanted objective needs.

    That happens with a training function, which need not give a train loss or a score.
    """
    complete = [record for record in records if record.is_complete]
    if not complete:
        return wanted
    if have_only_scores(complete):
        return HIGHEST_SCORE
    for measure in wanted.needs:
        if not any(record.metrics.has(measure) for record in complete):
            return LOWEST_LOSS
    return wanted


def _keys_of(settings: list[Setting]) -> list[str]:
    """Every key that any setting has. They differ when models or optimizers are searched."""
    keys: dict[str, None] = {}
    for setting in settings:
        keys.update(dict.fromkeys(setting))
    return list(keys)


def _sites_of(settings: list[Setting], rule: WinnerRule) -> list[Site]:
    """The keys that are dropout rates, each with the range of rates that were tried."""
    sites = []
    for key in _keys_of(settings):
        values = [setting[key] for setting in settings if key in setting]
        # A rate of 1 does not look like a rate, so a key is judged by its lowest value.
        numbers = [number for number in map(canonical, values) if is_number(number)]
        lowest = min(numbers) if len(numbers) == len(values) else None
        if find_sites({key: lowest}, rule.named_sites, rule.fixed):
            rates = [float(value) for value in values]
            sites.append(Site(key, low=min(rates), high=max(rates)))
    return sites


def _was_left_on(site: Site, records: Sequence[Record], rule: WinnerRule) -> bool:
    """Whether it is an entry of a list or a dict that even the reference kept at its one rate.

    0.3.0 took no such entry for a site, and its sweeps must keep their references.
    """
    if is_listed(site.key, rule.named_sites) or ends_like_rate(site.key):
        return False
    has_reference = any(record.phase == Phase.REFERENCE for record in records)
    is_everywhere = all(site.key in record.setting for record in records)
    return has_reference and is_everywhere and 0 < site.low == site.high


def _complete_on_every_seed(records: Sequence[Record]) -> list[Summary]:
    """The searched settings that can be compared.

    One that lacks a seed, or broke on one, would be judged on its luckier seeds alone.
    """
    summaries = summarise_settings(record for record in records if record.phase == Phase.SEARCH)
    n_seeds = max((summary.n_seeds for summary in summaries), default=0)
    complete = [summary for summary in summaries if summary.state == State.COMPLETE]
    return [summary for summary in complete if summary.n_seeds == n_seeds]


def _best_reference(
    records: Sequence[Record], sites: list[Site], quality: Measure
) -> Summary | None:
    """Of the settings without dropout, the one that makes the best model, over all its seeds."""
    runs = [record for record in records if _is_reference_run(record, sites)]
    on_all_seeds = {summary.setting: summary for summary in summarise_settings(runs)}

    # Only the best is given further seeds, so they are compared on the seeds that all have.
    n_settings = len(on_all_seeds)
    n_runs_by_seed = Counter(run.seed for run in runs)
    shared_seeds = {seed for seed, n_runs in n_runs_by_seed.items() if n_runs >= n_settings}
    shared_runs = [run for run in runs if run.seed in shared_seeds]
    best = _best(summarise_settings(shared_runs or runs), quality)
    return on_all_seeds[best.setting] if best else None


def _is_reference_run(record: Record, sites: list[Site]) -> bool:
    if record.phase != Phase.REFERENCE or not record.is_complete:
        return False
    # It may have been trained before one of its keys was named a site.
    return not record.setting.has_dropout(sites)


def _floor_under(searched: list[Summary], reference: Summary | None, tolerance: float) -> Floor:
    """The tolerance below the search's best scores, or below the reference's if that is higher."""
    levels = []
    scores = [each.metrics.test_score for each in searched if each.metrics.has(TEST_SCORE)]
    if scores:
        best_scores = sorted(scores, reverse=True)[:SCORES_THAT_SET_THE_FLOOR]
        levels.append(float(np.mean(best_scores)))
    if reference and reference.metrics.has(TEST_SCORE):
        levels.append(reference.metrics.test_score)
    if not levels:
        return Floor()
    return Floor(max(levels) - tolerance)


def _are_finished(records: Sequence[Record]) -> bool:
    """Not those of a user's own training, nor those of a sweep that began before format 3."""
    compared = [run for run in records if run.is_complete and run.phase != Phase.CONFIRM]
    return bool(compared) and all(run.is_finished for run in compared)


def _keeping_the_score(
    rivals: list[Summary], reference: Summary | None, tolerance: float, is_finished: bool
) -> list[Summary]:
    """Those whose score lies so close to the reference's that new examples should agree."""
    score = TEST_SCORE.when(is_finished)
    if reference is None or not reference.metrics.has(score):
        return rivals
    seed_noise = pstdev(run.metrics[score] for run in reference.records)
    safe_floor = Floor(reference.metrics[score] - max(tolerance / 2, 2 * seed_noise))
    return [rival for rival in rivals if not safe_floor.excludes(rival.metrics[score])]


def _confirmed_best_loss(records: Sequence[Record], rivals: list[Summary]) -> Summary | None:
    """A setting keeps that role until the search goes on, even under another rule."""
    in_role = [record for record in records if record.role == Role.BEST_LOSS]
    if not in_role:
        return None
    latest = max(in_role, key=lambda record: record.number)
    if any(run.phase == Phase.SEARCH and run.number > latest.number for run in records):
        return None
    return next((rival for rival in rivals if rival.setting == latest.setting), None)


def _summary_of_current(records: Sequence[Record], current: Setting | None) -> Summary | None:
    """Its complete trials in the first phase that has any, or else its broken confirmations."""
    if current is None:
        # Tables that were copied alone name it only in their rows.
        current = next((run.setting for run in records if run.role == Role.CURRENT), None)
    runs = [run for run in records if run.setting == current and not run.trial.stops_early]
    for phase in (Phase.REFERENCE, Phase.SEARCH, Phase.CONFIRM):
        complete = [run for run in runs if run.phase == phase and run.is_complete]
        if complete:
            return Summary(complete)
    confirmations = [run for run in runs if run.phase == Phase.CONFIRM]
    return Summary(confirmations) if confirmations else None


def _best(summaries: list[Summary], measure: Measure) -> Summary | None:
    """The earliest, if several are equally good."""
    return min(summaries, key=lambda summary: summary.cost(measure), default=None)


def _beats(candidate: Summary, reference: Summary, objective: Objective, floor: Floor) -> bool:
    if objective.has_floor and floor.excludes(reference.metrics.test_score):
        # A reference below the floor may owe its small gap to having learned less.
        return True
    return candidate.cost(objective.ranking) < reference.cost(objective.ranking)

"""From Hydra's config and the overrides to a checked plan. Nothing here touches data, torch or the disk."""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import optuna
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf
from optuna.distributions import BaseDistribution, CategoricalDistribution

from dropsweep.config.schema import CNNConfig, Config, MLPConfig
from dropsweep.errors import DropsweepError
from dropsweep.jobs.invocation import key_of
from dropsweep.jobs.usercode import instantiate
from dropsweep.results.columns import column_of, is_condition, is_setting
from dropsweep.sweep import space as spaces
from dropsweep.sweep.composer import Composer
from dropsweep.sweep.plugin import SweeperOptions
from dropsweep.sweep.sampler import make_sampler
from dropsweep.sweep.space import MAX_TRIALS, RATE_KEYS, Point, Space

_DEFAULT_RANGE = "${sweep.rates}"
_CUSTOM_SPACE_PROBES = 20


@dataclass(frozen=True)
class Plan:
    options: SweeperOptions
    composer: Composer
    space: Space
    reference: Point  # no dropout, and every other searched key as near to the config's value as its range allows
    variants: list[Point]  # the reference under each choice of the searched groups
    config: Config  # of the first condition's reference; its steering keys hold for the whole sweep
    n_points: int  # for each condition
    notes: list[str]

    @property
    def n_trials(self) -> int:
        return self.n_points * len(self.space.seeds) * len(self.space.conditions)

    def sampler(self, offset: int = 0) -> optuna.samplers.BaseSampler:
        node = self.composer.master.hydra.sweeper.sampler
        return make_sampler(node, self.config.sweep.name, self.config.objective.name, self.space.seeds[0], offset)


def make_plan(master: DictConfig, config_loader: Any, arguments: list[str]) -> Plan:
    options = _options(master)
    params = cast(dict[str, Any], OmegaConf.to_container(master.hydra.sweeper, resolve=False)).get("params") or {}
    given = [f"{key}={master.hydra.sweeper.params[key]}" for key, raw in params.items() if raw != _DEFAULT_RANGE]
    fixed, swept = spaces.parse(given + arguments, config_loader)
    seeds = spaces.choices_of(swept.pop("seed")) if "seed" in swept else None
    conditions = {key: spaces.choices_of(swept.pop(key)) for key in list(swept) if is_condition(column_of(key))}
    first_condition = {key: values[0] for key, values in conditions.items()}
    composer = Composer(master, config_loader, fixed)
    is_grid = master.sweep.name == "grid" or master.hydra.runtime.choices.get("hydra/sweeper/sampler") == "grid"

    distributions, defaults = _distributions(swept, composer, first_condition, is_grid)
    distributions |= _custom_distributions(options, master)
    base = first_condition | {key: spaces.nearest(each, defaults.get(key)) for key, each in distributions.items()}
    config, notes = composer.config(base), []

    named = {key.lstrip("+") for key in distributions} | set(map(key_of, fixed))
    open_rates = [key for key in RATE_KEYS if params.get(key) == _DEFAULT_RANGE and key not in named]
    if _ignores_dropout2(composer, base, distributions):
        if "model.dropout2" in distributions:
            raise DropsweepError(
                "model.dropout2 has no effect on a model with one hidden layer. Add a layer, or do not sweep it."
            )
        if "model.dropout2" in open_rates:
            open_rates.remove("model.dropout2")
            composer = Composer(master, config_loader, [*fixed, "model.dropout2=0.0"])
            notes.append("The model has one hidden layer, so dropout2 is not searched.")

    grid: list[Point] | None
    if config.sweep.pairs:
        if not is_grid or len(open_rates) < len(RATE_KEYS):
            raise DropsweepError("sweep.pairs needs sweep=grid, and sets both rates: do not sweep or pin them too.")
        grid = _grid(distributions, config.sweep.pairs)
        distributions |= {key: CategoricalDistribution(sorted({point[key] for point in grid})) for key in RATE_KEYS}
    else:
        if not (is_grid and distributions):  # a grid is Hydra's own expansion of what the command sweeps
            _, ranges = spaces.parse([f"{key}={config.sweep.rates}" for key in open_rates], config_loader)
            distributions = _distributions(ranges, composer, base, is_grid)[0] | distributions
        grid = _grid(distributions, None) if is_grid else None

    _check_size(math.prod(map(len, conditions.values())))
    space = Space(distributions, seeds or [config.seed], list(spaces.combinations(conditions)), grid)
    reference = {key: value for key, value in base.items() if key not in conditions} | dict.fromkeys(RATE_KEYS, 0.0)
    groups = {key: spaces.extremes(each) for key, each in distributions.items() if composer.is_group(key)}
    variants = [reference | choice for choice in spaces.combinations(groups)]
    _validate_values(composer, space, variants)
    plan = Plan(options, composer, space, reference, variants, config, 0, notes)
    if grid is None:
        plan.sampler()  # to refuse a bad one now
    return replace(plan, n_points=_count_points(plan))


def _options(master: DictConfig) -> SweeperOptions:
    node = master.hydra.sweeper
    values = {key: node[key] for key in node if key not in ("_target_", "sampler", "params", "direction")}
    options = cast(SweeperOptions, OmegaConf.to_object(OmegaConf.merge(SweeperOptions, values)))
    if options.n_jobs == -1:  # Optuna's and joblib's word for every core
        options.n_jobs = None
    for key in ("n_trials", "n_jobs"):
        if (value := getattr(options, key)) is not None and value < 1:
            raise DropsweepError(f"hydra.sweeper.{key} must be 1 or more; got {value}.")
    if not 0 <= options.max_failure_rate <= 1:
        raise DropsweepError(f"hydra.sweeper.max_failure_rate must be between 0 and 1; got {options.max_failure_rate}.")
    if node.direction != master.objective.direction:
        raise DropsweepError("The objective sets the direction. Use objective=gap, test_loss, accuracy or pareto.")
    return options


def _distributions(
    swept: dict[str, Override], composer: Composer, condition: Point, is_grid: bool
) -> tuple[dict[str, BaseDistribution], dict[str, Any]]:
    """Each key's distribution, and the value that it would have if it were not swept."""
    defaults = {key: composer.master.hydra.runtime.choices[column_of(key)] for key in swept if composer.is_group(key)}
    groups = {
        key: spaces.nearest(CategoricalDistribution(spaces.choices_of(swept[key])), defaults[key]) for key in defaults
    }
    composed = composer.composed(condition | groups)
    for key in swept.keys() - groups.keys():
        value = OmegaConf.select(composed, key.lstrip("+"))
        defaults[key] = OmegaConf.to_container(value) if OmegaConf.is_config(value) else value
    return {key: spaces.distribution_of(override, defaults[key], is_grid) for key, override in swept.items()}, defaults


def _custom_distributions(options: SweeperOptions, master: DictConfig) -> dict[str, BaseDistribution]:
    if not options.custom_search_space:
        return {}
    extend = instantiate({"_target_": options.custom_search_space}, _partial_=True)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    trials = [study.ask() for _ in range(_CUSTOM_SPACE_PROBES)]
    for trial in trials:
        extend(master, trial)
    found = trials[0].distributions
    if any(trial.distributions != found for trial in trials) or not all(is_setting(column_of(key)) for key in found):
        raise DropsweepError(
            f"{options.custom_search_space} must suggest the same settings, over the same ranges, in every trial."
        )
    return found


def _ignores_dropout2(composer: Composer, base: Point, distributions: dict[str, BaseDistribution]) -> bool:
    shapes = {key: spaces.extremes(each) for key, each in distributions.items() if key in ("model", "model.hidden")}
    models = [composer.config(base | shape).model for shape in spaces.combinations(shapes)]
    return all(
        isinstance(model, MLPConfig) and not isinstance(model, CNNConfig) and len(model.hidden) == 1 for model in models
    )


def _grid(distributions: dict[str, BaseDistribution], pairs: list[list[float]] | None) -> list[Point]:
    choices = {key: spaces.extremes(each) for key, each in distributions.items()}
    _check_size(math.prod(map(len, choices.values())))
    rates = [dict(zip(RATE_KEYS, pair, strict=True)) for pair in dict.fromkeys(map(tuple, pairs))] if pairs else [{}]
    return [pair | rest for pair in rates for rest in spaces.combinations(choices)]


def _check_size(trials: float) -> None:
    if trials > MAX_TRIALS:
        raise DropsweepError(f"This sweep would have {trials:,.0f} trials or more. The limit is {MAX_TRIALS:,}.")


def _validate_values(composer: Composer, space: Space, variants: list[Point]) -> None:
    changes = [{key: value} for key, each in space.distributions.items() for value in spaces.extremes(each)]
    for variant in variants:
        for change in [*changes, *({"seed": seed} for seed in space.seeds), *space.conditions]:
            composer.config(space.conditions[0] | variant | change)


def _count_points(plan: Plan) -> int:
    space, asked = plan.space, plan.options.n_trials
    rows_a_point = len(space.seeds) * len(space.conditions)
    wanted = math.ceil(asked / rows_a_point) if asked else len(space.grid or ()) or plan.config.sweep.n_points
    points = int(min(wanted, space.size()))
    _check_size(points * rows_a_point)
    if asked and points * rows_a_point != asked:
        reason = "the space has no more points" if points < wanted else "each point runs on every seed and condition"
        plan.notes.append(f"Running {points * rows_a_point} search trials, not {asked}: {reason}.")
    return points

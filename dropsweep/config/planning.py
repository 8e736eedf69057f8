"""From the overrides of a sweep to its spec."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf
from optuna.distributions import BaseDistribution

from dropsweep.config import ranges
from dropsweep.config.composer import Composer
from dropsweep.config.invocation import typed_overrides
from dropsweep.config.overrides import key_of, with_open_keys, with_values
from dropsweep.config.schema import BUILT_IN_MODELS, Config, flatten
from dropsweep.config.signatures import default_in_signature
from dropsweep.config.spec import SweepSpec
from dropsweep.config.sweeper_options import custom_distributions, read_options
from dropsweep.core.columns import column_of, is_condition
from dropsweep.core.sites import is_listed
from dropsweep.core.space import Space, combinations, extremes, nearest
from dropsweep.core.trial import Point
from dropsweep.core.values import canonical, is_number
from dropsweep.errors import DropsweepError

USUAL_POINTS, MOST_POINTS = 16, 30


def open_sites(config: Config, composer: Composer, values: Point) -> list[str]:
    """The sites to search over `sweep.rates`: those that the command does not sweep, pin, or tie to another key.

    `+key=value` only adds a key, so it pins nothing.
    """
    usual = [key for key in config.sites if is_listed(key, ("dropout1", "dropout2"))] or list(
        config.sites
    )
    sites = usual if config.sweep.sites is None else [
        key for name in config.sweep.sites for key in config.sites if is_listed(key, [name])
    ]  # fmt: skip
    pinned = {key_of(override) for override in composer.fixed if not override.startswith("+")}
    taken = {*pinned, *map(key_of, values), *composer.tied(values)}
    return [key for key in dict.fromkeys(sites) if key not in taken]


def read_command(master: DictConfig, config_loader: Any) -> tuple[Composer, dict[str, Override]]:
    """A composer for what the command and `hydra.sweeper.params` fix, and what they sweep."""
    params = [f"{key}={value}" for key, value in (master.hydra.sweeper.get("params") or {}).items()]
    fixed, swept = ranges.parse(params + typed_overrides(master.hydra), config_loader)
    return Composer(master.hydra, fixed, partial(config_loader.load_sweep_config, master)), swept


def overrides_for_stock_search(master: DictConfig, config_loader: Any) -> list[str]:
    """The command's overrides, with a sweep over each open site."""
    composer, swept = read_command(master, config_loader)
    values = {key: first_value(override) for key, override in swept.items()}
    rates = dict.fromkeys(open_sites(composer.config(values), composer, values), master.sweep.rates)
    # The stock sweeper names a parameter as its override does, so a key that Hydra knows stays unmarked.
    chosen = [
        each for each in with_values(composer.fixed, values) if composer.is_group(key_of(each))
    ]
    known = flatten(OmegaConf.to_container(composer.compose(chosen)))
    overrides = with_values(typed_overrides(master.hydra), rates)
    return [each if key_of(each) in known else with_open_keys(each) for each in overrides]


def spec_of_sweep(master: DictConfig, config_loader: Any) -> SweepSpec:
    options, (composer, swept) = read_options(master), read_command(master, config_loader)
    seeds = sorted(ranges.choices_of(swept.pop("seed")), key=canonical) if "seed" in swept else None
    conditions = {
        key: ranges.choices_of(swept.pop(key))
        for key in list(swept)
        if is_condition(column_of(key))
    }
    _check_size(math.prod(map(len, conditions.values())))
    condition = {key: values[0] for key, values in conditions.items()}
    is_grid = (
        master.sweep.name == "grid"
        or master.hydra.runtime.choices.get("hydra/sweeper/sampler") == "grid"
    )

    custom = custom_distributions(options.custom_search_space, master)
    own = _own_values(composer, condition, swept, custom)
    distributions = {
        key: ranges.distribution_of(each, own[key], is_grid) for key, each in swept.items()
    } | custom
    base = {key: nearest(each, own[key]) for key, each in distributions.items()}
    config, notes = composer.config(condition | base), []
    opened = open_sites(config, composer, condition | base)
    if _ignores_dropout2(composer, condition | base, distributions):
        if "model.dropout2" in distributions or is_listed(
            "model.dropout2", config.sweep.sites or ()
        ):
            raise DropsweepError(
                "model.dropout2 has no effect on a model with one hidden layer. Add a layer, or do not sweep it."
            )
        if "model.dropout2" in opened:
            opened.remove("model.dropout2")
            composer = Composer(
                master.hydra, [*composer.fixed, "model.dropout2=0.0"], composer.compose
            )
            notes.append("The model has one hidden layer, so dropout2 is not searched.")
    if not config.sites:
        raise DropsweepError(
            f"{config.target} has no dropout rate to search: no parameter has 'drop' in its name and a value "
            "from 0 to 1. Name its rates, as in 'sweep.sites=[p1,p2]'."
        )

    listed: list[Point] = [{}]
    if config.sweep.pairs:
        listed = _listed_points(config.sweep.pairs, opened, is_grid)
        distributions |= {
            key: ranges.categorical({point[key] for point in listed}) for key in opened
        }
    elif (
        not (is_grid and distributions) or config.sweep.sites
    ):  # else a grid is Hydra's own expansion of the command
        _, rates = ranges.parse([f"{key}={config.sweep.rates}" for key in opened], config_loader)
        distributions = {
            key: ranges.distribution_of(each, 0.0, is_grid) for key, each in rates.items()
        } | distributions
        swept = rates | swept
    own |= {key: config.sites[key] for key in opened}
    base = {key: nearest(each, own[key]) for key, each in distributions.items()}
    sites = [key for key in distributions if key_of(key) in config.sites]
    grid = _grid(listed, swept, custom) if is_grid else None
    space = Space(
        distributions, seeds or [config.seed], list(combinations(conditions)), grid, sites
    )
    spec = SweepSpec(
        composer, space, composer.config(condition | base), base, own, options, 0, notes
    )
    _validate_values(spec)
    return replace(spec, n_points=_count_points(spec))


def default_points(workers: int) -> int:
    """Each worker past the second means one more point chosen without the latest results, so it adds a point."""
    return min(MOST_POINTS, USUAL_POINTS + max(0, workers - 2))


def sized_for(spec: SweepSpec, workers: int, planned_trials: int | None) -> SweepSpec:
    """The spec with as many points as the workers call for, unless the command says how many.

    A resumed sweep, which has `planned_trials`, keeps its size. So do the machines that share a study.
    """
    sweep, options, space = spec.config.sweep, spec.options, spec.space
    if (
        sweep.n_points
        or options.n_trials
        or options.storage
        or sweep.name != "search"
        or space.grid is not None
    ):
        return spec
    rows_a_point = len(space.seeds) * len(space.conditions)
    points = (
        default_points(workers // rows_a_point)
        if planned_trials is None
        else planned_trials // rows_a_point
    )
    return replace(
        spec, n_points=int(min(max(points, USUAL_POINTS), MOST_POINTS, space.n_points()))
    )


def _own_values(
    composer: Composer,
    condition: Point,
    swept: dict[str, Override],
    custom: dict[str, BaseDistribution],
) -> Point:
    """The value that each searched key would have if it were not searched."""
    some = {key: extremes(each)[0] for key, each in custom.items()} | {
        key: first_value(swept[key]) for key in swept
    }
    own = {
        key: composer.hydra_config.runtime.choices[key_of(key)]
        for key in some
        if composer.is_group(key)
    }
    groups = {
        key: nearest(custom.get(key) or ranges.categorical(ranges.choices_of(swept[key])), own[key])
        for key in own
    }
    given, config = (
        composer.unresolved(condition | groups),
        composer.config(condition | some | groups),
    )
    for key in some.keys() - groups.keys():
        name = key_of(key)
        own[key] = given[name] if name in given else default_in_signature(config, name)
        if name in config.sites:
            own[key] = float(own[key]) if is_number(own[key]) else 0.0
    return own


def first_value(override: Override) -> Any:
    if not override.is_interval_sweep():
        return ranges.categorical(ranges.choices_of(override)).choices[0]
    interval: Any = override.value()
    return interval.start if interval.start % 1 else int(interval.start)


def _ignores_dropout2(
    composer: Composer, base: Point, distributions: dict[str, BaseDistribution]
) -> bool:
    shapes = {
        key: extremes(each)
        for key, each in distributions.items()
        if key in ("model", "model.hidden")
    }
    configs = [composer.config(base | shape) for shape in combinations(shapes)]
    return all(
        BUILT_IN_MODELS.get(config.target) in ("mlp", "scratch")
        and len(config.model["hidden"]) == 1
        for config in configs
    )


def _listed_points(pairs: list[list[float]], sites: list[str], is_grid: bool) -> list[Point]:
    if not is_grid or {len(pair) for pair in pairs} != {len(sites)}:
        raise DropsweepError(
            "sweep.pairs needs sweep=grid, and in each pair a value for each site that the command does not sweep "
            f"or pin: here [{','.join(map(column_of, sites))}]."
        )
    return [dict(zip(sites, pair, strict=True)) for pair in dict.fromkeys(map(tuple, pairs))]


def _grid(
    listed: list[Point], swept: dict[str, Override], custom: dict[str, BaseDistribution]
) -> list[Point]:
    choices = {key: ranges.choices_of(each) for key, each in swept.items()}
    choices |= {key: extremes(each) for key, each in custom.items()}
    _check_size(len(listed) * math.prod(map(len, choices.values())))
    return [point | rest for point in listed for rest in combinations(choices)]


def _check_size(trials: float) -> None:
    if trials > ranges.MAX_TRIALS:
        raise DropsweepError(
            f"This sweep would have {trials:,.0f} trials or more. The limit is {ranges.MAX_TRIALS:,}."
        )


def _validate_values(spec: SweepSpec) -> None:
    space = spec.space
    changes = [
        {key: value} for key, each in space.distributions.items() for value in extremes(each)
    ]
    for variant in spec.variants:
        for change in [*changes, *({"seed": seed} for seed in space.seeds), *space.conditions]:
            spec.composer.config(space.conditions[0] | variant | change)
            for key, value in change.items():
                if key in space.sites and not (is_number(value) and 0 <= value <= 1):
                    raise DropsweepError(f"{key_of(key)} must be between 0 and 1; got {value}.")


def _count_points(spec: SweepSpec) -> int:
    space, asked = spec.space, spec.options.n_trials
    rows_a_point = len(space.seeds) * len(space.conditions)
    wanted = (
        math.ceil(asked / rows_a_point)
        if asked
        else len(space.grid or ()) or spec.config.sweep.n_points
    )
    wanted = wanted or USUAL_POINTS
    points = int(min(wanted, space.n_points()))
    _check_size(points * rows_a_point)
    if asked and points * rows_a_point != asked:
        reason = (
            "the space has no more points"
            if points < wanted
            else "each point runs on every seed and condition"
        )
        spec.notes.append(f"Running {points * rows_a_point} search trials, not {asked}: {reason}.")
    return points

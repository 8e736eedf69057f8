"""From the overrides of a sweep to its checked spec: what is searched, and over which values."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig
from optuna.distributions import BaseDistribution

from dropsweep.config import ranges
from dropsweep.config.composer import Composer
from dropsweep.config.dropout_layers import LAYERS_KEY
from dropsweep.config.hidden_rates import failure_to_build
from dropsweep.config.schema import BUILT_IN_MODELS, Config
from dropsweep.config.signatures import default_in_signature
from dropsweep.config.sizing import require_size_within_limit, with_asked_size
from dropsweep.config.spec import SweepSpec
from dropsweep.config.sweep_command import open_sites, read_command
from dropsweep.config.sweeper_options import custom_distributions, read_options
from dropsweep.core.distributions import extremes, nearest
from dropsweep.core.setting import BATCH_SIZE_KEY, Condition, Point, is_condition, is_setting
from dropsweep.core.sites import is_listed, without_root
from dropsweep.core.space import Space, combinations
from dropsweep.core.values import canonical, is_number
from dropsweep.errors import DropsweepError

_SECOND_RATE = "model.dropout2"
_SHAPE_KEYS: list[str] = ["model", "model.hidden"]


@dataclass(frozen=True)
class _Axis:
    """One searched key."""

    distribution: BaseDistribution
    own: Any  # the value that it would have if it were not searched
    grid_values: list[Any] | None = None  # in the command's order, if a grid crosses them

    @property
    def base(self) -> Any:
        """Its own value, or the nearest one that is searched."""
        return nearest(self.distribution, self.own)


def spec_of_sweep(
    master: DictConfig, config_loader: Any, also_conditions: Collection[str] = ()
) -> SweepSpec:
    """`master` is the config that Hydra hands to a sweeper: the command's, less its sweeps.

    `also_conditions` are keys to sweep as conditions, though they are settings.
    """
    options = read_options(master)
    command = read_command(master, config_loader)
    composer = command.composer
    seeds = _swept_seeds(command.swept)
    conditions = _conditions(command.swept, also_conditions)
    is_grid = _asks_for_grid(master)

    # First come the keys that the command sweeps itself. They decide which model is composed,
    # and so which sites there are.
    setting_keys = [key for key in command.swept if is_setting(key) and key not in conditions[0]]
    swept = {key: command.swept[key] for key in setting_keys}
    custom = custom_distributions(options.custom_search_space, master)
    axes = _stated_axes(composer, conditions[0], swept, custom, is_grid)
    first_values = {**conditions[0], **_base_of(axes)}
    config = composer.config(first_values)
    open_keys = open_sites(config, composer, first_values)

    notes = []
    if _has_one_hidden_layer(composer, first_values, axes):
        _refuse_to_sweep_second_rate(config, axes)
        if _SECOND_RATE in open_keys:
            open_keys.remove(_SECOND_RATE)
            composer = composer.also_fixing(f"{_SECOND_RATE}=0.0")
            notes.append("The model has one hidden layer, so dropout2 is not searched.")
    if BATCH_SIZE_KEY in axes and config.is_used("epochs") and config.epochs is None:
        notes.append("Each batch size has its own number of epochs, unless you set epochs.")
    _require_a_site(config)

    # Then come the sites that it leaves open. The axes' order is that of the search's dimensions.
    listed_points = [Point()]
    if config.sweep.pairs:
        listed_points = _listed_points(config.sweep.pairs, open_keys, is_grid)
        axes = axes | _axes_of_listed_points(listed_points, config)
    elif _adds_open_sites(config, axes, is_grid):
        axes = _axes_over_rates(open_keys, config, config_loader, is_grid) | axes

    space = Space(
        distributions={key: axis.distribution for key, axis in axes.items()},
        site_keys=[key for key in axes if key in config.sites],
        seeds=seeds or [config.seed],
        conditions=conditions,
        grid=_grid(listed_points, axes) if is_grid else None,
    )
    spec = SweepSpec(
        composer=composer,
        space=space,
        config=composer.config({**conditions[0], **_base_of(axes)}),
        base=_base_of(axes),
        own=Point({key: axis.own for key, axis in axes.items()}),
        options=options,
        notes=notes,
        plan_again=partial(spec_of_sweep, master, config_loader),
    )
    _require_valid_values(spec)
    _require_something_to_compare(spec)
    return with_asked_size(spec)


def _swept_seeds(swept: dict[str, Override]) -> list[int]:
    """Sorted, so that the order in which they were listed changes nothing. Empty if not swept."""
    if "seed" not in swept:
        return []
    return sorted(ranges.choices_of(swept["seed"]), key=canonical)


def _conditions(swept: dict[str, Override], also_conditions: Collection[str]) -> list[Condition]:
    """Every combination of the swept data.* values. With none, there is one empty condition."""
    keys = [key for key in swept if is_condition(key) or key in also_conditions]
    choices = {key: ranges.choices_of(swept[key]) for key in keys}
    require_size_within_limit(math.prod(len(values) for values in choices.values()))
    return [Condition(values) for values in combinations(choices)]


def _asks_for_grid(master: DictConfig) -> bool:
    sampler = master.hydra.runtime.choices.get("hydra/sweeper/sampler")
    return master.sweep.name == "grid" or sampler == "grid"


def _base_of(axes: dict[str, _Axis]) -> Point:
    return Point({key: axis.base for key, axis in axes.items()})


def _stated_axes(
    composer: Composer,
    condition: Condition,
    swept: dict[str, Override],
    custom: dict[str, BaseDistribution],
    is_grid: bool,
) -> dict[str, _Axis]:
    """The settings that the overrides sweep, and those of a `custom_search_space` function."""
    own = _own_values(composer, condition, swept, custom)
    axes = {key: _axis_of(override, own[key], is_grid) for key, override in swept.items()}
    for key, distribution in custom.items():
        axes[key] = _Axis(distribution, own[key], grid_values=extremes(distribution))
    return axes


def _axis_of(override: Override, own: Any, is_grid: bool) -> _Axis:
    distribution = ranges.distribution_of(override, own, is_grid)
    grid_values = ranges.choices_of(override) if is_grid else None
    return _Axis(distribution, own, grid_values)


def _own_values(
    composer: Composer,
    condition: Condition,
    swept: dict[str, Override],
    custom: dict[str, BaseDistribution],
) -> dict[str, Any]:
    """The value that each searched key would have if it were not searched."""
    # A model may have no default for a searched key, so its config needs some value of each.
    some_values = {key: extremes(distribution)[0] for key, distribution in custom.items()}
    some_values |= {key: ranges.first_value(override) for key, override in swept.items()}

    # A searched group, such as `optimizer`, is settled first: the other defaults depend on it.
    own = {}
    group_choices = {}
    for key in filter(composer.is_group, some_values):
        own[key] = composer.own_choice(key)
        searched = custom.get(key) or ranges.categorical(ranges.choices_of(swept[key]))
        group_choices[key] = nearest(searched, own[key])

    in_config = composer.unresolved({**condition, **group_choices})
    config = composer.config({**condition, **some_values, **group_choices})
    for key in some_values.keys() - group_choices.keys():
        value = in_config[key] if key in in_config else default_in_signature(config, key)
        if key in config.sites:
            value = float(value) if is_number(value) else 0.0
        own[key] = value
    return own


def _has_one_hidden_layer(
    composer: Composer, first_values: dict[str, Any], axes: dict[str, _Axis]
) -> bool:
    """Whether every searched model is a built-in MLP that has no place for a second rate."""
    shapes = {key: extremes(axes[key].distribution) for key in _SHAPE_KEYS if key in axes}
    for shape in combinations(shapes):
        config = composer.config(first_values | shape)
        is_mlp = BUILT_IN_MODELS.get(config.target) in ("mlp", "scratch")
        if not is_mlp or len(config.model["hidden"]) != 1:
            return False
    return True


def _refuse_to_sweep_second_rate(config: Config, axes: dict[str, _Axis]) -> None:
    if _SECOND_RATE in axes or is_listed(_SECOND_RATE, config.sweep.sites or ()):
        raise DropsweepError(
            f"{_SECOND_RATE} has no effect on a model with one hidden layer. "
            "Add a layer, or do not sweep it."
        )


def _require_a_site(config: Config) -> None:
    if config.sites:
        return
    if config.command:
        where = "key of its config" if config.command.is_app else "placeholder"
        raise DropsweepError(
            f"The command has no dropout rate to search: no {where} has 'drop' in its name and a "
            "value from 0 to 1. Name its rates, as in 'sweep.sites=[p1,p2]' before --."
        )
    message = (
        f"{config.target} has no dropout rate to search: no parameter has 'drop' in its name "
        "and a value from 0 to 1. Name its rates, as in 'sweep.sites=[p1,p2]'."
    )
    if config.root == "model" and config.target not in BUILT_IN_MODELS:
        failure = failure_to_build(config.model)
        if failure:
            raise DropsweepError(
                f"{config.target} fails when it is built to look for its dropout rates: {failure}\n"
                "If that is only because of the made-up data, name them, as in "
                f"'sweep.sites=[p1,p2]' or +{LAYERS_KEY}.NAME=0.5."
            )
        message += " It has no dropout layer to search either."
    raise DropsweepError(message)


def _require_something_to_compare(spec: SweepSpec) -> None:
    """Or every trial would be the reference, and the verdict would still speak of dropout."""
    space = spec.space
    searches_dropout = any(site.high > 0 for site in space.sites)
    searches_other_keys = len(space.distributions) > len(space.site_keys)
    if searches_dropout or searches_other_keys or any(spec.config.sites.values()):
        return
    sites = ", ".join(spec.config.sites)
    raise DropsweepError(
        f"This sweep has nothing to search: every site is held at 0 ({sites}). "
        "Leave one of them open, or name another rate, as in 'sweep.sites=[p1,p2]'."
    )


def _adds_open_sites(config: Config, stated: dict[str, _Axis], is_grid: bool) -> bool:
    """A grid that sweeps something is Hydra's own expansion of the command, and gets no more."""
    if is_grid and stated:
        return bool(config.sweep.sites)  # unless the user asks for them by name
    return True


def _listed_points(pairs: list[list[float]], sites: list[str], is_grid: bool) -> list[Point]:
    """The points of `sweep.pairs`, without repeats."""
    if not is_grid or any(len(pair) != len(sites) for pair in pairs):
        names = ",".join(without_root(key) for key in sites)
        raise DropsweepError(
            "sweep.pairs needs sweep=grid, and in each pair a value for each site that the "
            f"command does not sweep or pin: here [{names}]."
        )
    points = [Point(zip(sites, pair, strict=True)) for pair in pairs]
    return list(dict.fromkeys(points))


def _axes_of_listed_points(points: list[Point], config: Config) -> dict[str, _Axis]:
    """They have no grid values, as the listed rates are not crossed with each other."""
    axes = {}
    for key in points[0]:
        rates = {point[key] for point in points}
        axes[key] = _Axis(ranges.categorical(rates), own=config.sites[key])
    return axes


def _axes_over_rates(
    sites: list[str], config: Config, config_loader: Any, is_grid: bool
) -> dict[str, _Axis]:
    """Each of these sites, searched over `sweep.rates`."""
    overrides = [f"{key}={config.sweep.rates}" for key in sites]
    swept = ranges.parse(overrides, config_loader).swept
    return {key: _axis_of(override, config.sites[key], is_grid) for key, override in swept.items()}


def _grid(listed_points: list[Point], axes: dict[str, _Axis]) -> list[Point]:
    """Each listed point, with every combination of the other axes' values."""
    choices = {key: axis.grid_values for key, axis in axes.items() if axis.grid_values is not None}
    n_combinations = math.prod(len(values) for values in choices.values())
    require_size_within_limit(len(listed_points) * n_combinations)
    grid = []
    for point in listed_points:
        grid += [point | others for others in combinations(choices)]
    return grid


def _require_valid_values(spec: SweepSpec) -> None:
    """Compose each swept value, or each end of a range, so that no trial meets a bad one later."""
    space = spec.space
    changes: list[dict[str, Any]] = []
    for key, distribution in space.distributions.items():
        changes += [{key: value} for value in extremes(distribution)]
    changes += [{"seed": seed} for seed in space.seeds]
    changes += [dict(condition) for condition in space.conditions]

    for variant in spec.variants:
        for change in changes:
            spec.composer.config({**space.conditions[0], **variant, **change})

    # The config does not check a user's own rates, as beyond 1 it no longer takes them for sites.
    for key in space.site_keys:
        for rate in extremes(space.distributions[key]):
            if not (is_number(rate) and 0 <= rate <= 1):
                raise DropsweepError(f"{key} must be between 0 and 1; got {rate}.")

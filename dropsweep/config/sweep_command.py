"""What the overrides of a sweep fix, what they sweep, and which sites they leave open."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from dropsweep.config import ranges
from dropsweep.config.app_composer import composer_for
from dropsweep.config.composer import Composer
from dropsweep.config.invocation import typed_overrides
from dropsweep.config.overrides import key_of, with_open_keys, with_values
from dropsweep.config.schema import Config, flatten
from dropsweep.core.sites import is_listed, is_within, without_root

_USUAL_SITES = ("dropout1", "dropout2")


@dataclass(frozen=True)
class SweepCommand:
    composer: Composer  # composes a config from the fixed overrides and a trial's values
    swept: dict[str, Override]  # by key


def read_command(master: DictConfig, config_loader: Any) -> SweepCommand:
    """The command's overrides, after those of `hydra.sweeper.params`."""
    params = master.hydra.sweeper.get("params") or {}
    overrides = [f"{key}={value}" for key, value in params.items()]
    overrides += typed_overrides(master.hydra)
    parsed = ranges.parse(overrides, config_loader)

    composer = composer_for(
        master,
        master.hydra,
        parsed.fixed,
        compose=partial(config_loader.load_sweep_config, master),
        spellings={key: override.get_key_element() for key, override in parsed.swept.items()},
    )
    return SweepCommand(composer, composer.sweeps() | parsed.swept)


def open_sites(config: Config, composer: Composer, swept_values: Mapping[str, Any]) -> list[str]:
    """The sites to search over `sweep.rates`.

    They are the wanted sites that the command does not sweep itself, pin, or tie to another key.
    """
    # Typing a whole list or dict only gives its rates their values, but sweeping it takes them.
    unpinned = [key for key in _wanted_sites(config) if key not in composer.pinned]
    swept_keys = [key for key in swept_values if not composer.is_group(key)]
    taken = [*swept_keys, *composer.tied(swept_values)]
    return [key for key in unpinned if not any(is_within(key, other) for other in taken)]


def _wanted_sites(config: Config) -> list[str]:
    """Those of `sweep.sites`. By default the textbook's two, or all if the model lacks those."""
    sites = list(config.sites)
    if config.sweep.sites is None:
        usual = [key for key in sites if without_root(key) in _USUAL_SITES]
        return usual or sites
    named = []
    for name in config.sweep.sites:
        named += [key for key in sites if is_listed(key, [name]) and key not in named]
    return named


def overrides_for_stock_search(master: DictConfig, config_loader: Any) -> list[str]:
    """The command's overrides, with a sweep over each open site."""
    command = read_command(master, config_loader)
    composer = command.composer
    values = {key: ranges.first_value(override) for key, override in command.swept.items()}
    sites = open_sites(composer.config(values), composer, values)
    rates = dict.fromkeys(sites, master.sweep.rates)
    overrides = with_values(typed_overrides(master.hydra), rates)

    # The stock sweeper names a parameter as its override does.
    # So a key that Hydra knows must not get the "++" that lets it add any key.
    one_job = with_values(composer.fixed, composer.as_typed(values))
    group_choices = [override for override in one_job if composer.is_group(key_of(override))]
    known_keys = flatten(OmegaConf.to_container(composer.compose(group_choices)))
    return [each if key_of(each) in known_keys else with_open_keys(each) for each in overrides]

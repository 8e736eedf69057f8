"""Work that libraries would repeat for each of the hundreds of commands that a test process runs.

A real command does it only once or twice, so this belongs to the tests. Each result is kept under
all that it depends on, and a spawned command still does the work in full.
"""

import pickle
from pathlib import Path

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from omegaconf import OmegaConf
from optuna.storages._rdb.storage import _VersionManager

OUR_CONF = Path(__file__).resolve().parent.parent / "conf"


def remember_configs():
    """Have Hydra read each of our config files once, and merge each choice of them once.

    Hydra still chooses the files and applies the overrides anew for every command.
    """
    load = ConfigRepository.load_config
    merge = ConfigLoaderImpl._compose_config_from_defaults_list
    pickles = {}

    def copy_of(key, repository, make):
        sources = repository.get_sources()
        if not all(map(_is_unchanging, sources)):
            return make()
        key = (key, *(source.full_path() for source in sources))
        if key not in pickles:
            pickles[key] = pickle.dumps(make())
        return pickle.loads(pickles[key])

    def load_once(self, config_path):
        return copy_of(config_path, self, lambda: load(self, config_path))

    def merge_once(self, defaults, repo):
        return copy_of(repr(defaults), repo, lambda: merge(self, defaults, repo))

    ConfigRepository.load_config = load_once
    ConfigLoaderImpl._compose_config_from_defaults_list = merge_once


def _is_unchanging(source):
    """A test may rewrite a folder of configs that it gives with --config-dir."""
    return source.scheme() != "file" or Path(source.path) == OUR_CONF


def remember_migrations():
    """Have Optuna import the scripts of its schema's versions once, not for each database."""
    find = _VersionManager._create_alembic_script
    found = []

    def find_once(self):
        if not found:
            found.append(find(self))
        return found[0]

    _VersionManager._create_alembic_script = find_once


def remember_yaml():
    """Have OmegaConf write each plain config once. Most sweeps share their first few trials."""
    to_yaml = OmegaConf.to_yaml
    texts = {}

    def to_yaml_once(config, **options):
        if type(config) is not dict or options:
            return to_yaml(config, **options)
        key = repr(config)
        if key not in texts:
            texts[key] = to_yaml(config)
        return texts[key]

    OmegaConf.to_yaml = staticmethod(to_yaml_once)

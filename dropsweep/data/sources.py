"""From a data config to prepared data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dropsweep.config import data_schema
from dropsweep.data import cache, vision
from dropsweep.data.decoded import Source
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError


def prepare(config: data_schema.DataConfig, instantiate: Callable[[Any], Any]) -> PreparedData:
    """`instantiate` builds the object that a `_target_` node describes."""
    return cache.cached(_source(config, instantiate), config)


def _source(config: data_schema.DataConfig, instantiate: Callable[[Any], Any]) -> Source:
    if not isinstance(config, data_schema.OwnDataConfig):
        return (
            vision.source(config)
            if isinstance(config, data_schema.VisionConfig)
            else vision.sample_source()
        )

    from dropsweep.data import (  # they bring in pandas, which the built-in sets do without
        arrays,
        images,
        table,
    )

    match config:
        case data_schema.TableConfig():
            paths = {"data.path": config.path, "data.test_path": config.test_path}
            files = [_existing_file(path, key) for key, path in paths.items() if path]
            return Source(files, lambda: table.decode_table(files, config))
        case data_schema.NpzConfig():
            file = _existing_file(config.path, "data.path")
            return Source([file], lambda: arrays.decode_npz(file, config))
        case data_schema.DatasetConfig():
            return Source(None, lambda: arrays.decode_datasets(config, instantiate))
    assert isinstance(config, data_schema.ImageFolderConfig)
    return images.source(config)


def _existing_file(path: str, key: str) -> Path:
    if not Path(path).is_file():
        raise DropsweepError(f"{key}: there is no file at {path}.")
    return Path(path)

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
    """Read, divide and encode the data that a config describes, unless the cache already has it.

    `instantiate` builds the object that a `_target_` node describes.

    Example:
        >>> from dropsweep.config.data_schema import DataConfig
        >>> from dropsweep.config.usercode import instantiate
        >>> data = prepare(DataConfig("fashion_sample"), instantiate)
        >>> data.shape, len(data.rows().train)
        ((1, 28, 28), 5000)
    """
    if isinstance(config, data_schema.OwnDataConfig):
        source = _own_source(config, instantiate)
    elif isinstance(config, data_schema.VisionConfig):
        source = vision.source(config)
    else:
        source = vision.sample_source()
    return cache.cached(source, config)


def _own_source(config: data_schema.OwnDataConfig, instantiate: Callable[[Any], Any]) -> Source:
    # These bring in pandas, which the built-in data sets do without.
    from dropsweep.data import arrays, images, table

    match config:
        case data_schema.TableConfig():
            files = _table_files(config)
            return Source(files, lambda: table.decode_table(files, config))
        case data_schema.NpzConfig():
            file = _existing_file(config.path, "data.path")
            return Source([file], lambda: arrays.decode_npz(file, config))
        case data_schema.DatasetConfig():
            return Source(None, lambda: arrays.decode_datasets(config, instantiate))
    assert isinstance(config, data_schema.ImageFolderConfig)
    return images.source(config)


def _table_files(config: data_schema.TableConfig) -> list[Path]:
    """The training file, and then the test file if there is one."""
    paths = {"data.path": config.path, "data.test_path": config.test_path}
    return [_existing_file(path, key) for key, path in paths.items() if path]


def _existing_file(path: str, key: str) -> Path:
    if not Path(path).is_file():
        raise DropsweepError(f"{key}: there is no file at {path}.")
    return Path(path)

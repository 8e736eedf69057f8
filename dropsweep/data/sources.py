"""From a data config to prepared data."""

from collections.abc import Callable
from typing import Any

from dropsweep.config import data_schema
from dropsweep.data import arrays, cache, images, vision
from dropsweep.data.decoded import Source, existing_file
from dropsweep.data.prepared import PreparedData


def prepare(config: data_schema.DataConfig, instantiate: Callable[[Any], Any]) -> PreparedData:
    """`instantiate` builds the object that a `_target_` node describes."""
    return cache.cached(_source(config, instantiate), config)


def _source(config: data_schema.DataConfig, instantiate: Callable[[Any], Any]) -> Source:
    match config:
        case data_schema.VisionConfig():
            return vision.source(config)
        case data_schema.TableConfig():
            from dropsweep.data.table import decode_table  # brings in pandas, which workers can do without

            paths = {"data.path": config.path, "data.test_path": config.test_path}
            files = [existing_file(path, key) for key, path in paths.items() if path]
            return Source(files, lambda: decode_table(files, config))
        case data_schema.NpzConfig():
            file = existing_file(config.path, "data.path")
            return Source([file], lambda: arrays.decode_npz(file, config))
        case data_schema.ImageFolderConfig():
            return images.source(config)
        case data_schema.DatasetConfig():
            return Source(None, lambda: arrays.decode_datasets(config, instantiate))
    return vision.sample_source()

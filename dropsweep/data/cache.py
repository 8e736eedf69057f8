"""Decode a source once, and notice when its files change.

Each set of data options has a home in the cache. A home holds one folder of arrays, which is named
after the state of the source's files.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from dropsweep.config.data_schema import DataConfig, OwnDataConfig
from dropsweep.data.decoded import Decoded, Source
from dropsweep.data.folds import Folds, stated_share
from dropsweep.data.prepared import FACTS_FILE, PreparedData, array_file, read_facts
from dropsweep.data.splits import Division, shuffled_turns
from dropsweep.errors import DropsweepError
from dropsweep.system.files import write_text

# Raise this when a source would decode the same files differently.
DECODER_VERSION = 6
_APPLIED_AFTER_DECODING = ("batch_size", "train_size", "max_gib")
_DIGEST_LENGTH = 16


def cache_root() -> Path:
    chosen = os.environ.get("DROPSWEEP_CACHE")
    root = Path(chosen) if chosen else user_cache_path("dropsweep")
    return root.absolute()


def cached(source: Source, config: DataConfig) -> PreparedData:
    """The source's data in the cache, where it is put first if it is missing or outdated."""
    home = _home(config)
    with _locked(home):
        folder = _up_to_date_folder(source, home)
    facts = read_facts(folder)
    shape = tuple(facts["inputs"]["shape"])
    classes = tuple(facts["inputs"]["classes"])
    return PreparedData(
        folder=folder,
        fingerprint=facts["fingerprint"],
        shape=shape,
        classes=classes,
        train_size=config.train_size,
        holdout=config.holdout,
        n_folds=facts["n_folds"],
        n_bins=facts["n_bins"],
        notes=facts["notes"],
    )


def _home(config: DataConfig) -> Path:
    options = asdict(config)
    for key in _APPLIED_AFTER_DECODING:
        del options[key]
    # So is the holdout cut, but asking for another may turn folds into one split.
    options["holdout"] = isinstance(config, OwnDataConfig) and bool(stated_share(config))
    # Two installations have a sample each, and must not take the other's for an outdated version.
    installation = Path(__file__).parent
    return cache_root() / "decoded" / _digest([options, installation])


@contextmanager
def _locked(home: Path) -> Iterator[None]:
    try:
        # Only its owner may enter it, because it holds a copy of the user's data.
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(home / "lock")
        lock.acquire()
    except OSError as error:
        raise DropsweepError(
            f"Cannot write the data cache at {home}: {error.strerror}. "
            "Set DROPSWEEP_CACHE to a writable folder."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _up_to_date_folder(source: Source, home: Path) -> Path:
    if source.files is None:
        # With no files to look at, only the contents can show whether the data has changed.
        decoded = source.decode()
        folder = home / _digest([DECODER_VERSION, _fingerprint(decoded)])
        if not _is_whole(folder):
            _store(decoded, folder)
        return folder

    stamps = [_stamp(path) for path in source.files]
    folder = home / _digest([DECODER_VERSION, stamps])
    if not _is_whole(folder):
        _store(source.decode(), folder)
    return folder


def _digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def _stamp(path: Path) -> list[str | int]:
    """What changes when the file does. `cp -p` can restore its mtime, but not its ctime."""
    status = path.stat()
    return [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _is_whole(folder: Path) -> bool:
    try:
        for name, size in read_facts(folder)["sizes"].items():
            if array_file(folder, name).stat().st_size != size:
                return False
    except (OSError, ValueError):
        return False
    return True


def _fingerprint(decoded: Decoded) -> str:
    """A digest of the examples and of how they are divided."""
    digest = hashlib.sha256(repr(decoded.features.shape).encode())
    for array in (decoded.features, decoded.labels, *_telling_arrays(decoded.division)):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:_DIGEST_LENGTH]


def _telling_arrays(division: Division | Folds) -> list[np.ndarray]:
    """Stored sweeps hold a digest of these.

    So the turns and the groups count only where they depart from the plain case: shuffled turns,
    and test examples that each stand alone.
    """
    if isinstance(division, Folds):
        return [array for array in (division.is_scored, division.groups) if array is not None]

    arrays = [division.is_test]
    plain_turns = shuffled_turns(len(division.turns))
    if not np.array_equal(division.turns, plain_turns):
        arrays.append(division.turns)
    if division.groups is not None:
        test_groups = division.groups[division.is_test]
        distinct, renumbered = np.unique(test_groups, return_inverse=True)
        if len(distinct) < len(test_groups):
            arrays.append(renumbered.astype(np.int64))
    return arrays


def _store(decoded: Decoded, folder: Path) -> None:
    for outdated in folder.parent.glob("*/"):
        shutil.rmtree(outdated, ignore_errors=True)
    folder.mkdir()

    sizes = {}
    for name, array in _arrays_to_store(decoded).items():
        file = array_file(folder, name)
        np.save(file, array)
        sizes[name] = file.stat().st_size

    facts = {
        "fingerprint": _fingerprint(decoded),
        "inputs": decoded.inputs,
        "n_folds": decoded.division.count if isinstance(decoded.division, Folds) else 0,
        "n_bins": decoded.n_bins,
        "notes": decoded.notes,
        "sizes": sizes,
    }
    # This file is written last, so that it vouches for the arrays.
    write_text(folder / FACTS_FILE, json.dumps(facts))


def _arrays_to_store(decoded: Decoded) -> dict[str, np.ndarray]:
    n_examples = len(decoded.labels)
    flat_features = np.ascontiguousarray(decoded.features).reshape(n_examples, -1)
    division = decoded.division
    arrays = {
        "features": flat_features,
        "labels": decoded.labels,
        "ids": decoded.ids,
        "groups": division.groups,
    }
    if isinstance(division, Folds):
        arrays["is_scored"] = division.is_scored
    else:
        arrays |= {"is_test": division.is_test, "turns": division.turns}
    return {name: array for name, array in arrays.items() if array is not None}

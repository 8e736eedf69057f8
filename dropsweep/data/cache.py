"""Decode a source once, and notice when its files change."""

import hashlib
import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from dropsweep.config.data_schema import DataConfig
from dropsweep.data.decoded import Decoded, Source
from dropsweep.data.prepared import FACTS_FILE, PreparedData
from dropsweep.data.splits import shuffled_turns
from dropsweep.errors import DropsweepError
from dropsweep.system.files import write_text

DECODER_VERSION = 3  # raise it when a source would decode the same files differently
_APPLIED_AFTER_DECODING = ("batch_size", "train_size", "holdout", "max_gib")


def cache_root() -> Path:
    return Path(os.environ.get("DROPSWEEP_CACHE") or user_cache_path("dropsweep")).absolute()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _stamp(path: Path) -> tuple[str, int, int, int]:
    status = path.stat()
    return (
        str(path),
        status.st_size,
        status.st_mtime_ns,
        status.st_ctime_ns,
    )  # ctime survives `cp -p`


def cached(source: Source, config: DataConfig) -> PreparedData:
    options = {
        key: value for key, value in asdict(config).items() if key not in _APPLIED_AFTER_DECODING
    }
    # Two installations have a sample each, and must not take the other's for an outdated version.
    home = cache_root() / "decoded" / _digest([options, Path(__file__).parent])
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds a copy of the user's data
        lock = FileLock(home / "lock")
        lock.acquire()
    except OSError as error:
        raise DropsweepError(
            f"Cannot write the data cache at {home}: {error.strerror}. Set DROPSWEEP_CACHE to a writable folder."
        ) from error
    try:
        decoded = source.decode() if source.files is None else None
        contents = (
            _fingerprint(decoded) if decoded else [_stamp(path) for path in source.files or ()]
        )
        folder = home / _digest([DECODER_VERSION, contents])
        if not _is_whole(folder):
            _store(decoded or source.decode(), folder)
    finally:
        lock.release()
    facts = json.loads((folder / FACTS_FILE).read_bytes())
    return PreparedData(
        folder=folder,
        fingerprint=facts["fingerprint"],
        shape=tuple(facts["inputs"]["shape"]),
        classes=tuple(facts["inputs"]["classes"]),
        train_size=config.train_size,
        holdout=config.holdout,
        notes=facts["notes"],
    )


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / FACTS_FILE).read_bytes())["sizes"]
        return all((folder / f"{name}.npy").stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False


def _fingerprint(decoded: Decoded) -> str:
    """Stored sweeps hold this value, so a part counts only where it departs from the plain case."""
    split = decoded.split
    parts = [decoded.features, decoded.labels, split.is_test]
    if not np.array_equal(split.turns, shuffled_turns(len(split.turns))):
        parts.append(split.turns)
    if split.groups is not None:
        distinct, scored = np.unique(split.groups[split.is_test], return_inverse=True)
        parts += [scored.astype(np.int64)] * (len(distinct) < len(scored))
    digest = hashlib.sha256(repr(decoded.features.shape).encode())
    for array in parts:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _store(decoded: Decoded, folder: Path) -> None:
    for outdated in folder.parent.glob("*/"):
        shutil.rmtree(outdated, ignore_errors=True)
    folder.mkdir()
    flat = np.ascontiguousarray(decoded.features).reshape(len(decoded.labels), -1)
    sizes = {}
    for name, array in (
        {"features": flat, "labels": decoded.labels, "ids": decoded.ids} | vars(decoded.split)
    ).items():
        if array is not None:
            np.save(folder / f"{name}.npy", array)
            sizes[name] = (folder / f"{name}.npy").stat().st_size
    facts = {
        "fingerprint": _fingerprint(decoded),
        "inputs": decoded.inputs,
        "notes": decoded.notes,
        "sizes": sizes,
    }
    write_text(folder / FACTS_FILE, json.dumps(facts))  # last, so that it vouches for the arrays

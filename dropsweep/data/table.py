"""A table as features and labels. Scaling and encoding are fitted on the training rows only."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dropsweep.config.data_schema import TableConfig
from dropsweep.data.decoded import Decoded, check_size, label_and_split, name_classes, standardise
from dropsweep.data.table_files import find_column, read_cells
from dropsweep.data.table_numbers import MISSING_LABELS, MISSING_NUMBERS, read_numbers
from dropsweep.errors import DropsweepError

MAX_CATEGORIES = 100
_MIN_ROWS_FOR_ID = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|nr|number)$|^id[\W_])|[a-z](Id|ID)$")


def decode_table(files: list[Path], config: TableConfig) -> Decoded:
    notes: list[str] = []
    frame, given_test = _read(files, config, notes)
    named = {
        key: [find_column(name, list(frame), f"data.{key}", files[0]) for name in getattr(config, key)]
        for key in ("drop", "categorical", "numeric")
    }
    target = find_column(config.target, list(frame), "data.target", files[0])
    frame = frame.drop(columns=[name for name in named["drop"] if name != target])

    labelled = _has_label(frame[target], target in named["categorical"])
    if not labelled.all():
        notes.append(f"skipped {(~labelled).sum():,} rows without a {target}, the first at row {labelled.idxmin()}")
        frame = frame[labelled]
    if frame.empty:
        raise DropsweepError(f"No row of {files[0]} has a value in the target column '{target}'.")
    numbers = read_numbers(frame.drop(columns=[target, *named["categorical"]]), config.decimal, named["numeric"])
    given = None if given_test is None else given_test[labelled]
    labels, classes, is_test = label_and_split(
        _target_values(frame[target]), given, config.test_share, f"The target column '{target}'"
    )

    encodings, blocks = {}, []
    for name in frame.columns.drop(target):
        values = numbers.pop(name) if name in numbers else _categories(frame[name])
        if name not in named["categorical"] + named["numeric"] and _is_id_like(name, values[~is_test]):
            kind = "categorical" if values.dtype == "str" else "numeric"
            notes.append(
                f"{name}: left out, as nearly every row differs, like an ID or a date; "
                f"\"data.{kind}=['{name}']\" keeps it"
            )
            continue
        encode = _encode_categories if values.dtype == "str" else _encode_numbers
        encodings[name], block = encode(values, is_test)
        blocks.append(block)
    if not blocks:
        raise DropsweepError("\n".join([f"{files[0]} has no column to learn from.", *notes]))

    widths = [_width(encoding) for encoding in encodings.values()]
    check_size(4 * len(labels) * sum(widths), f"{len(labels):,} rows of {sum(widths):,} features", config)
    features = np.zeros((len(labels), sum(widths)), np.float32)
    for block, end, width in zip(blocks, np.cumsum(widths), widths, strict=True):
        if block.ndim == 2:
            features[:, end - width : end] = block
        else:
            known = np.flatnonzero(block >= 0)
            features[known, end - width + block[known]] = 1
    notes = [name_classes(classes), *_describe(encodings), *notes]
    return Decoded(features, labels, is_test, classes, notes, encodings)


def _read(files: list[Path], config: TableConfig, notes: list[str]) -> tuple[pd.DataFrame, np.ndarray | None]:
    train, *rest = (read_cells(path, config, notes) for path in files)
    if not rest:
        return train, None
    dropped = [find_column(name, list(train), "data.drop", files[0]) for name in config.drop]
    wanted = [name for name in train if name not in dropped]
    test = rest[0][[find_column(name, list(rest[0]), "data.test_path", files[1]) for name in wanted]]
    test = test.set_axis(wanted, axis=1).set_axis(test.index.astype("str") + f" of {files[1].name}")
    mixed = {name: "str" for name in wanted if "str" in (train[name].dtype, test[name].dtype)}
    frame = pd.concat([train.astype(mixed), test.astype(mixed)])
    return frame, np.arange(len(frame)) >= len(train)


def _categories(cells: pd.Series) -> pd.Series:
    """Text in one spelling a category. Single letters keep their case, which may be all that they mean."""
    text = cells.astype("str").str.replace("[\\s\u00a0]+", " ", regex=True).str.normalize("NFKC")
    return text.where(text.str.len() == 1, text.str.lower())


def _as_numbers(spellings: pd.Series) -> pd.Series:
    return pd.to_numeric(spellings.astype("str").str.replace(",", "."), errors="coerce")


def _has_label(cells: pd.Series, is_categorical: bool) -> pd.Series:
    text = cells.astype("str").str.lower()
    labelled = cells.notna() & ~text.isin(MISSING_LABELS)
    doubtful = labelled & text.isin(MISSING_NUMBERS)
    if is_categorical or not doubtful.any():
        return labelled
    # Among class numbers, "NA" or a dash is a gap. "none" may well be the class below 1.
    others = cells[labelled & ~doubtful].drop_duplicates()
    if len(others) > 1 and _as_numbers(others).notna().all():
        return labelled & (~doubtful | text.isin(["none", "nil"]))
    if (is_na := cells == "NA").any():
        raise DropsweepError(
            f"The target column '{cells.name}' has 'NA' in {is_na.sum():,} rows, the first at row {is_na.idxmax()}. "
            f"If it means missing, empty those cells. If it is a class, add \"data.categorical=['{cells.name}']\"."
        )
    return labelled


def _target_values(cells: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    spellings = pd.Series(distinct)
    as_numbers = _as_numbers(spellings)
    if as_numbers.notna().all():
        return as_numbers.to_numpy()[codes]
    # Classes are told apart like categories, and named as they are first written.
    return spellings.groupby(_categories(spellings)).transform("first").to_numpy()[codes]


def _is_id_like(name: str, values: pd.Series) -> bool:
    values = values.dropna()
    if len(values) < _MIN_ROWS_FOR_ID:
        return False
    if values.dtype == "str":
        return bool(values.nunique() > max(len(values) / 2, _MIN_ROWS_FOR_ID))
    if (values % 1).any() or values.nunique() < 0.9 * len(values):
        return False
    counts_rows = values.is_unique and values.max() - values.min() < 2 * len(values)
    return bool(counts_rows or _ID_NAME.search(name))


def _encode_numbers(values: pd.Series, is_test: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    missing = values.isna().to_numpy()
    scaled, mean, scale = standardise(values.to_numpy(), is_test)
    flagged = bool(missing[~is_test].any())
    block = np.column_stack([scaled, missing]) if flagged else scaled[:, None]
    return {"mean": mean, "scale": scale, "missing_flag": flagged}, block


def _encode_categories(values: pd.Series, is_test: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    """Each row's category number; -1, and so all zeros, if it is empty, rare or not in the training rows."""
    values = values.mask(values.isin(MISSING_LABELS))
    counts = values[~is_test].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    categories = sorted(counts.index[:MAX_CATEGORIES])
    return {"categories": categories}, pd.Index(categories, dtype="str").get_indexer(values)


def _width(encoding: dict[str, Any]) -> int:
    return len(encoding["categories"]) if "categories" in encoding else 1 + encoding["missing_flag"]


def _describe(encodings: dict[str, dict[str, Any]]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, encoding in encodings.items():
        if "categories" in encoding:
            groups.setdefault("categorical, one-hot", []).append(f"{name} ({_width(encoding)})")
        elif encoding["missing_flag"]:
            groups.setdefault("numeric, standardised, empty cells filled and flagged", []).append(name)
        else:
            groups.setdefault("numeric, standardised", []).append(name)
    return [f"{how}: {', '.join(names)}" for how, names in groups.items()]

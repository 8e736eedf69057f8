"""`dropsweep predict`: a file of examples in, a table of predictions out."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from dropsweep.errors import DropsweepError
from dropsweep.system.files import (
    inert,
    is_standard_output,
    is_stream,
    shorter,
    users_path,
    writing_output,
)
from dropsweep.system.imports import importing
from dropsweep.system.terminal import printable, show

if TYPE_CHECKING:
    import pandas as pd

# A message about a file names the key that a sweep would take, so that spelling works here too.
_FLAG_OF_OVERRIDE = {"data.header=true": "--header", "data.header=false": "--no-header"}
_KEYS_WITH_A_FLAG = ("data.encoding=", "data.decimal=", "data.features=")

# For probabilities. Nine digits are enough to give back any float32.
_FLOAT_FORMAT = "%.9g"
_CSV_SUFFIXES = (".csv", ".txt", "")
_LONGEST_HEADER_BYTES = 2**20
# The name of a class may need quotes.
_STARTS_OF_CLASS_HEADER = (b"prediction,probability_", b'prediction,"probability_')


def predict(arguments: list[str]) -> None:
    arguments = [_as_flag(argument) for argument in arguments]
    options = _parser().parse_intermixed_args(arguments)

    with importing():
        from dropsweep.api.sweep import load

    sweep = load(options.folder, options.allow)
    source = users_path(options.source)
    output = options.output
    if output is not None:
        output = users_path(output)
        _check_output(output, source)

    table = sweep.predict(
        source,
        condition=options.condition,
        encoding=options.encoding,
        decimal=options.decimal,
        header=options.header,
        features=options.features,
    )
    _make_text_inert(table)
    _keep_every_digit(table)
    if output is None or is_standard_output(output):
        _print(table)
    else:
        _save(table, output)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "dropsweep predict", description="Apply the recommended model to new examples."
    )
    parser.add_argument("folder", metavar="DIR", help="the folder of a sweep or of a single run")
    parser.add_argument(
        "source",
        metavar="FILE",
        type=Path,
        help="a table, an .npz or .npy file, an image, or a folder of images",
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="the CSV file to write; by default it is printed"
    )
    parser.add_argument(
        "--allow", action="append", default=[], metavar="FILE.py", help="the file of your own model"
    )
    parser.add_argument(
        "--condition", type=int, help="which condition's model, from 1, if the sweep has several"
    )
    reading = parser.add_argument_group("if FILE is not saved like the training data")
    reading.add_argument("--encoding", help="such as cp1252")
    reading.add_argument("--decimal", choices=("point", "comma"))
    reading.add_argument("--header", action=argparse.BooleanOptionalAction)
    reading.add_argument("--features", help="the name of the array in an .npz file")
    return parser


def _as_flag(argument: str) -> str:
    """`--decimal=comma` for `data.decimal=comma`. Any other argument stays as it is."""
    if argument.startswith(_KEYS_WITH_A_FLAG):
        return "--" + argument.removeprefix("data.")
    return _FLAG_OF_OVERRIDE.get(argument, argument)


def _check_output(output: Path, source: Path) -> None:
    """Only earlier predictions are ever replaced. A stream may have any name, and is not read."""
    from dropsweep.storage.folder import refuse_own_file

    is_file = not is_stream(output)
    refuse_own_file(output)
    if is_file and output.suffix.lower() not in _CSV_SUFFIXES:
        raise DropsweepError(
            f"Predictions are written as CSV. Name the output {output.with_suffix('.csv')}."
        )
    if not output.exists():
        return
    if source.exists() and output.samefile(source):
        raise DropsweepError(f"{output} is the input. Choose another file with -o.")
    if is_file and not _is_empty_or_predictions(output):
        raise DropsweepError(
            f"{output} exists, and does not hold predictions. "
            "Remove it, or choose another file with -o."
        )


def _is_empty_or_predictions(path: Path) -> bool:
    with path.open("rb") as file:
        first_line = file.readline(_LONGEST_HEADER_BYTES)
    # Predictions for images start with a column that names each file.
    header = first_line.rstrip().removeprefix(b"file,")
    if header in (b"", b"prediction"):
        return True
    return header.startswith(_STARTS_OF_CLASS_HEADER)


def _make_text_inert(table: "pd.DataFrame") -> None:
    """Labels and the names of files come from outside, and a spreadsheet must not run them."""
    for name in table.select_dtypes(["str", "object"]):
        column = table[name]
        inert_of_cell = {cell: inert(str(cell)) for cell in column.unique()}
        table[name] = column.map(inert_of_cell)


def _keep_every_digit(table: "pd.DataFrame") -> None:
    """A target near 1e12, such as a time, may differ only in its last digits."""
    predictions = table["prediction"]
    if predictions.dtype.kind == "f":
        table["prediction"] = [repr(value).removesuffix(".0") for value in predictions.tolist()]


def _print(table: "pd.DataFrame") -> None:
    text = table.to_csv(index=False, float_format=_FLOAT_FORMAT)
    if sys.stdout.isatty():
        text = printable(text)
    sys.stdout.write(text)


def _save(table: "pd.DataFrame", output: Path) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    with writing_output(output) as scratch:
        table.to_csv(scratch, index=False, float_format=_FLOAT_FORMAT)
    show(f"Predictions for {len(table):,} examples: {shorter(output)}")

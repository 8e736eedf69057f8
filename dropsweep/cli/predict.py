"""`dropsweep predict`: a file of examples in, a table of predictions out."""

import argparse
import re
import sys
from pathlib import Path

from dropsweep.errors import DropsweepError
from dropsweep.system.files import inert, replacing, shorter
from dropsweep.system.imports import importing
from dropsweep.system.terminal import printable, show


def predict(arguments: list[str]) -> None:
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
    # A message about a file names the key that a sweep would take, so that spelling works here too.
    as_flags = {"data.header=true": "--header", "data.header=false": "--no-header"}
    arguments = [
        re.sub(r"^data\.(encoding|decimal|features)=", r"--\1=", as_flags.get(word, word))
        for word in arguments
    ]
    options = vars(parser.parse_intermixed_args(arguments))
    folder, source, output, allow = (
        options.pop(name) for name in ("folder", "source", "output", "allow")
    )

    with importing():
        from dropsweep.api.sweep import load

    sweep, source, output = load(folder, allow), source.expanduser(), output and output.expanduser()
    if output:
        _refuse_to_replace(output, source)
    table = sweep.predict(source, **options)
    for name in table.select_dtypes(["str", "object"]):
        table[name] = table[name].map({cell: inert(str(cell)) for cell in table[name].unique()})
    if output is None:
        text = table.to_csv(index=False, float_format="%.9g")
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    with replacing(output) as scratch:
        table.to_csv(scratch, index=False, float_format="%.9g")
    show(f"Predictions for {len(table):,} examples: {shorter(output)}")


def _refuse_to_replace(output: Path, source: Path) -> None:
    """Only earlier predictions are ever replaced."""
    from dropsweep.storage.folder import refuse_own_file

    refuse_own_file(output)
    if output.suffix.lower() not in (".csv", ".txt", ""):
        raise DropsweepError(
            f"Predictions are written as CSV. Name the output {output.with_suffix('.csv')}."
        )
    if output.exists():
        if source.exists() and output.samefile(source):
            raise DropsweepError(f"{output} is the input. Choose another file with -o.")
        with output.open("rb") as file:
            header = file.readline(2**20).rstrip().removeprefix(b"file,")
        if header not in (b"", b"prediction") and not header.startswith(
            (b"prediction,probability_", b'prediction,"probability_')
        ):
            raise DropsweepError(
                f"{output} exists, and does not hold predictions. Remove it, or choose another file with -o."
            )

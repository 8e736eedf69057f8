"""The recommended model against scikit-learn's, with default flags, on rows that neither has seen.

Each split keeps a quarter of a table aside. scikit-learn trains on all the rest. dropsweep gets the same rows as a
file, and so trains on 70% of them; the others are its test split and holdout.
"""

import argparse
import io
import tempfile
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
from sklearn import datasets, linear_model, metrics, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dropsweep
from dropsweep.config.data_schema import TableConfig
from dropsweep.data.sources import prepare

TABLES = ("wine", "breast_cancer", "digits", "diabetes")


def peers(is_regression, seed):
    if is_regression:
        return {
            "MLP": neural_network.MLPRegressor(max_iter=2000, random_state=seed),
            "linear": linear_model.Ridge(),
        }
    mlp = neural_network.MLPClassifier(max_iter=2000, random_state=seed)
    return {"MLP": mlp, "linear": linear_model.LogisticRegression(max_iter=2000)}


def predictions(model, seen, unseen):
    fitted = make_pipeline(StandardScaler(), model).fit(seen.drop(columns="target"), seen["target"])
    return fitted.predict(unseen.drop(columns="target"))


def compare(name, split, folder, overrides):
    frame, is_regression = (
        getattr(datasets, f"load_{name}")(as_frame=True).frame,
        name == "diabetes",
    )
    seen, unseen = train_test_split(
        frame, random_state=split, stratify=None if is_regression else frame["target"]
    )
    with redirect_stdout(io.StringIO()):
        sweep = dropsweep.load(
            dropsweep.run_sweep(["data.target=target", *overrides], folder, data=seen)
        )
    score = metrics.r2_score if is_regression else metrics.accuracy_score
    scores = {"dropsweep": score(unseen["target"], sweep.predict(unseen)["prediction"])}
    for peer, model in peers(is_regression, split).items():
        scores[peer] = score(unseen["target"], predictions(model, seen, unseen))
    (file,) = Path(folder).glob("given/*")
    ours = seen.iloc[prepare(TableConfig("csv", path=str(file), target="target"), None).rows()[0]]
    scores["MLP on our 70%"] = score(
        unseen["target"], predictions(peers(is_regression, split)["MLP"], ours, unseen)
    )
    verdict = sweep.verdict
    return {
        "table": name,
        "verdict": f"{verdict['recommendation']} {verdict.get('model', '')}",
        **scores,
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", help="for dropsweep")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--splits", type=int, default=5)
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.tables:
            for split in range(options.splits):
                rows.append(
                    compare(name, split, Path(scratch, f"{name}-{split}"), options.overrides)
                )
                print(rows[-1], flush=True)
    results = (
        pd.DataFrame(rows)
        .drop(columns="verdict")
        .assign(lead=lambda frame: frame["dropsweep"] - frame["MLP"])
    )
    tables = results.groupby("table", sort=False)
    print(tables.mean().assign(standard_error=tables["lead"].sem()).round(4).to_string())


if __name__ == "__main__":
    main()

"""The recommended model against scikit-learn's, with default flags, on rows that neither has seen.

Each split keeps a quarter of a table aside. scikit-learn trains on all the rest. dropsweep gets
the same rows as a file, and so trains on 70% of them; the others are its test split and holdout.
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

LOADERS = {
    "wine": datasets.load_wine,
    "breast_cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "diabetes": datasets.load_diabetes,
}
MAX_ITERATIONS = 2000


def mlp(is_regression, seed):
    if is_regression:
        return neural_network.MLPRegressor(max_iter=MAX_ITERATIONS, random_state=seed)
    return neural_network.MLPClassifier(max_iter=MAX_ITERATIONS, random_state=seed)


def linear(is_regression):
    if is_regression:
        return linear_model.Ridge()
    return linear_model.LogisticRegression(max_iter=MAX_ITERATIONS)


def fit_and_predict(model, seen, unseen):
    pipeline = make_pipeline(StandardScaler(), model)
    pipeline.fit(seen.drop(columns="target"), seen["target"])
    return pipeline.predict(unseen.drop(columns="target"))


def sweep_quietly(table, folder, overrides):
    with redirect_stdout(io.StringIO()):
        swept = dropsweep.run_sweep(["data.target=target", *overrides], folder, data=table)
        return dropsweep.load(swept)


def training_rows(folder):
    """The positions of the rows that a sweep trained on, in the table that it was given."""
    (file,) = folder.glob("given/*")
    data = prepare(TableConfig("csv", path=str(file), target="target"), None)
    train_rows, _test_rows, _holdout_rows = data.rows()
    return train_rows


def compare(name, seed, folder, overrides):
    """One row of the results: the verdict and each model's score, on one split of one table."""
    table = LOADERS[name](as_frame=True).frame
    is_regression = name == "diabetes"
    classes = None if is_regression else table["target"]
    seen, unseen = train_test_split(table, random_state=seed, stratify=classes)

    sweep = sweep_quietly(seen, folder, overrides)
    our_share = seen.iloc[training_rows(folder)]
    predictions = {}
    predictions["dropsweep"] = sweep.predict(unseen)["prediction"]
    predictions["MLP"] = fit_and_predict(mlp(is_regression, seed), seen, unseen)
    predictions["linear"] = fit_and_predict(linear(is_regression), seen, unseen)
    predictions["MLP on our 70%"] = fit_and_predict(mlp(is_regression, seed), our_share, unseen)

    verdict = sweep.verdict
    row = {"table": name, "verdict": f"{verdict['recommendation']} {verdict.get('model', '')}"}
    score = metrics.r2_score if is_regression else metrics.accuracy_score
    for model_name, predicted in predictions.items():
        row[model_name] = score(unseen["target"], predicted)
    return row


def print_summary(rows):
    """For each table, the mean scores, and our lead over the MLP with its standard error."""
    results = pd.DataFrame(rows).drop(columns="verdict")
    results["lead"] = results["dropsweep"] - results["MLP"]
    by_table = results.groupby("table", sort=False)
    summary = by_table.mean()
    summary["standard_error"] = by_table["lead"].sem()
    print(summary.round(4).to_string())


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", help="for dropsweep")
    parser.add_argument("--tables", nargs="+", choices=LOADERS, default=list(LOADERS))
    parser.add_argument("--splits", type=int, default=5)
    return parser.parse_args()


def main():
    options = parse_options()
    warnings.simplefilter("ignore", ConvergenceWarning)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.tables:
            for seed in range(options.splits):
                folder = Path(scratch, f"{name}-{seed}")
                row = compare(name, seed, folder, options.overrides)
                print(row, flush=True)
                rows.append(row)
    print_summary(rows)


if __name__ == "__main__":
    main()

"""The recommended model against four peers, all with their defaults, on rows that none has seen.

Each table gives a quarter of its rows for that, and each method gets all the others. The error is
the log loss for classes, and the root mean squared error for regression.

    pip install pytabkit    # and the tables: see public_tables.py
"""

import argparse
import io
import logging
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from public_tables import JUDGED_ON, TUNED_ON
from scipy.stats import gmean
from sklearn import ensemble, linear_model, metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dropsweep

TABLES = JUDGED_ON | TUNED_ON
PEERS = ("RealMLP", "boosting", "forest", "linear")
MAX_ITERATIONS = 2000
# A forest can give a class no chance at all, and one such row would decide its whole error.
LEAST_PROBABILITY = 1e-4


def split(name, seed):
    """The rows that each method gets, and those that it is scored on."""
    table = TABLES[name].load()
    classes = None if TABLES[name].is_regression else table["y"]
    return train_test_split(table, random_state=seed, stratify=classes)


def log_loss(labels, probabilities):
    """`probabilities` has a column for each class."""
    places = probabilities.columns.get_indexer(labels)
    of_labels = probabilities.to_numpy()[np.arange(len(labels)), places]
    return float(-np.log(np.maximum(of_labels, LEAST_PROBABILITY)).mean())


def peer_model(peer, is_regression, seed):
    if peer == "RealMLP":
        from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

        kind = RealMLP_TD_Regressor if is_regression else RealMLP_TD_Classifier
        return kind(device="cpu", random_state=seed, n_threads=1)

    regressors = {
        "boosting": ensemble.HistGradientBoostingRegressor(random_state=seed),
        "forest": ensemble.RandomForestRegressor(random_state=seed),
        "linear": linear_model.Ridge(),
    }
    classifiers = {
        "boosting": ensemble.HistGradientBoostingClassifier(random_state=seed),
        "forest": ensemble.RandomForestClassifier(random_state=seed),
        "linear": linear_model.LogisticRegression(max_iter=MAX_ITERATIONS),
    }
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")), remainder=StandardScaler()
    )
    return make_pipeline(encoder, (regressors if is_regression else classifiers)[peer])


def peer_error(peer, name, seed):
    is_regression = TABLES[name].is_regression
    seen, unseen = split(name, seed)
    features = pd.concat([seen, unseen]).drop(columns="y")
    text = features.select_dtypes(exclude="number").columns
    features = features.astype(dict.fromkeys(text, "category"))

    model = peer_model(peer, is_regression, seed)
    model.fit(features.loc[seen.index], seen["y"].to_numpy())
    new_rows = features.loc[unseen.index]
    if is_regression:
        return metrics.root_mean_squared_error(unseen["y"], model.predict(new_rows))
    probabilities = pd.DataFrame(model.predict_proba(new_rows), columns=model.classes_)
    return log_loss(unseen["y"], probabilities)


def our_result(name, seed, folder, overrides):
    """The recommended model's error, with the sweep's verdict and duration."""
    seen, unseen = split(name, seed)
    # The peers are told the task too. A target of a few whole numbers could be either.
    task = "regression" if TABLES[name].is_regression else "classification"
    overrides = ["data.target=y", f"data.task={task}", *overrides]
    start = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        sweep = dropsweep.load(dropsweep.run_sweep(overrides, folder, data=seen))
    seconds = time.perf_counter() - start

    predictions = sweep.predict(unseen)
    predicted = predictions.pop("prediction")
    if TABLES[name].is_regression:
        error = metrics.root_mean_squared_error(unseen["y"], predicted)
    else:
        predictions.columns = predictions.columns.str.removeprefix("probability_")
        error = log_loss(unseen["y"], predictions)
    return {"dropsweep": error, "verdict": sweep.verdict["recommendation"], "seconds": seconds}


def print_ratios(results):
    """Our error over each peer's, as geometric means over the tables."""
    errors = results[list(PEERS)].assign(best=results[list(PEERS)].min(axis=1))
    ratios = errors.rdiv(results["dropsweep"], axis=0)
    summary = ratios.groupby(results["task"]).agg(gmean)
    summary.loc["all"] = gmean(ratios)
    print(summary.round(3).to_string())


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", help="for dropsweep")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(JUDGED_ON))
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' errors")
    return parser.parse_args()


def main():
    options = parse_options()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)  # RealMLP trains with Lightning, which is talkative
    cached_error = joblib.Memory(options.cache, verbose=0).cache(peer_error)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.tables:
            task = "regression" if TABLES[name].is_regression else "classes"
            for seed in range(options.splits):
                row = {"table": name, "task": task}
                row |= {peer: cached_error(peer, name, seed) for peer in PEERS}
                row |= our_result(name, seed, Path(scratch, f"{name}-{seed}"), options.overrides)
                print(row, flush=True)
                rows.append(row)
    results = pd.DataFrame(rows)
    print(results.round(4).to_string(index=False))
    print_ratios(results)


if __name__ == "__main__":
    main()

"""Applying stored weights to new examples."""

import math
import pickle
import sys
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from dropsweep.config import usercode
from dropsweep.config.data_schema import DATA_NAMES
from dropsweep.data.encoders import Encoder
from dropsweep.data.sources import prepare
from dropsweep.errors import DropsweepError
from dropsweep.storage.model_to_use import TEMPERATURE, ModelToUse
from dropsweep.system.files import shorter
from dropsweep.system.redaction import describe_error
from dropsweep.system.terminal import show
from dropsweep.trainers.builtin.building import model_with_weights
from dropsweep.trainers.builtin.losses import as_outputs
from dropsweep.trainers.builtin.model_code import made_up_outputs, model_digest, outputs_agree

BATCH = 1024
VALUES_AT_ONCE = 2**22  # one-hot columns can make the encoded rows far larger than their file


def predict(stored: ModelToUse, rows: Any, reading: dict[str, Any]) -> pd.DataFrame:
    """`reading` says how a file of rows is saved. Its values are None where it does not say."""
    inputs = stored.inputs or _inputs_from_training_data(stored)
    encoder = Encoder.load(inputs)
    stated = {name: value for name, value in reading.items() if value is not None}
    examples = encoder.read(rows, **(inputs.get("file_options", {}) | stated))
    for note in examples.notes:
        show(note, file=sys.stderr)

    model = _load_model(stored, encoder)
    _require_same_model(stored, model, encoder)
    outputs = _outputs(model, encoder, examples) / inputs.get(TEMPERATURE, 1.0)
    _require_finite(outputs)
    table = {}
    if examples.files is not None:
        table["file"] = examples.files
    table.update(_predictions(outputs, encoder))
    index = rows.index if isinstance(rows, pd.DataFrame) else None
    return pd.DataFrame(table, index=index)


def _n_outputs(encoder: Encoder) -> int:
    return len(encoder.classes) or 1


@torch.no_grad()
def _outputs(model: nn.Module, encoder: Encoder, examples: Any) -> np.ndarray:
    """A row for each example: a logit for each class, or one number."""
    n_outputs = _n_outputs(encoder)
    is_regression = not encoder.classes
    outputs = np.empty((len(examples), n_outputs), np.float32)
    n_at_once = max(BATCH, VALUES_AT_ONCE // math.prod(encoder.shape))
    for start in range(0, len(examples), n_at_once):
        part = slice(start, start + n_at_once)
        features = torch.tensor(encoder.transform(examples[part]))
        batches = [as_outputs(model(batch), is_regression) for batch in features.split(BATCH)]
        # A model of an earlier release may have more outputs than the data has classes.
        outputs[part] = torch.cat(batches)[:, :n_outputs].float().numpy()
    return outputs


def _require_finite(outputs: np.ndarray) -> None:
    """The highest of some NaNs would pass for the first class."""
    has_failed = ~np.isfinite(outputs).all(axis=1)
    if has_failed.any():
        raise DropsweepError(
            f"The model gives NaN or infinity for {has_failed.sum():,} of {len(outputs):,} rows, "
            f"first for row {has_failed.argmax() + 1}. Look for an extreme value there. If there "
            "is none, the weights are damaged, or their training diverged."
        )


def _predictions(outputs: np.ndarray, encoder: Encoder) -> dict[str, Any]:
    """The table's columns."""
    if not encoder.classes:
        return {"prediction": encoder.inverse(outputs[:, 0])}
    predictions = {"prediction": encoder.inverse(outputs.argmax(1))}
    probabilities = torch.from_numpy(outputs).double().softmax(1).numpy()
    for index, name in enumerate(encoder.classes):
        predictions[f"probability_{name}"] = probabilities[:, index]
    return predictions


def _inputs_from_training_data(stored: ModelToUse) -> dict[str, Any]:
    """Where no encoders were stored with the weights, they are fitted again."""
    data_config = stored.config["data"]
    (schema,) = [schema for schema, names in DATA_NAMES.items() if data_config["name"] in names]
    data = prepare(schema(**data_config), usercode.instantiate)
    if stored.manifest is None or data.fingerprint != stored.manifest.data[0].fingerprint:
        raise DropsweepError(
            "This run stored no inputs.json, and its training data now reads differently. "
            "Run it again."
        )
    return data.inputs()


def _load_model(stored: ModelToUse, encoder: Encoder) -> nn.Module:
    model_config = stored.config["model"]
    try:
        weights = torch.load(stored.weights_file, weights_only=True, map_location="cpu")
        model = model_with_weights(model_config, encoder.shape, _n_outputs(encoder), weights)
    except DropsweepError:
        raise
    except pickle.UnpicklingError as error:
        raise DropsweepError(
            f"{stored.weights_file} holds more than tensors, or is damaged, so it was not loaded."
        ) from error
    except Exception as error:
        raise DropsweepError(
            f"{stored.weights_file} does not fit {model_config['_target_']}: "
            f"{describe_error(error)}"
        ) from error
    return model.eval()


def _require_same_model(stored: ModelToUse, model: nn.Module, encoder: Encoder) -> None:
    """Weights also load into an edited model, which would then predict something else."""
    code = stored.code
    if code is None:
        return
    node = stored.config["model"]
    target = node["_target_"]
    digest = model_digest(node) if code.covers_imports else usercode.source_digest(target)
    is_edited = digest != code.digest
    edited = f"The code of {target} has changed since these weights were trained"
    remedy = "Restore the code, or train the model again."

    if not code.outputs:
        if not is_edited:
            return
        if not code.covers_imports:
            own_folder = shorter(stored.weights_file.parent)
            remedy += f" If it is still the same model, predict from the folder {own_folder}."
        raise DropsweepError(f"{edited}. {remedy}")

    agrees = outputs_agree(code.outputs, made_up_outputs(model, encoder.shape, encoder.as_ids))
    if is_edited and not agrees:
        raise DropsweepError(f"{edited}, and it now gives other outputs with them. {remedy}")
    if is_edited:
        show(f"{edited}, but it gives the same outputs for made-up examples.", file=sys.stderr)
    elif not agrees:
        show(
            f"{target} gives other outputs than when it was trained, though its files are the "
            "same. It may depend on a library, a file or a random number that is not.",
            file=sys.stderr,
        )

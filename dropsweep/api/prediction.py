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
from dropsweep.storage.exports import StoredModel
from dropsweep.storage.manifest import load_manifest
from dropsweep.system.redaction import describe_error
from dropsweep.system.terminal import show
from dropsweep.trainers.builtin.building import build_model
from dropsweep.trainers.builtin.losses import as_outputs

BATCH = 1024
VALUES_AT_ONCE = 2**22  # one-hot columns can make the encoded rows far larger than their file


def predict(stored: StoredModel, rows: Any, reading: dict[str, Any]) -> pd.DataFrame:
    inputs, data = (
        stored.inputs or _inputs_from_training_data(stored),
        stored.config.get("data", {}),
    )
    if "reading" not in inputs and "numeric" in data:  # format 1 kept these in the config alone
        inputs = inputs | {"reading": {"lenient": data["numeric"]}}
        reading = {key: data[key] for key in ("decimal", "encoding")} | {
            k: v for k, v in reading.items() if v is not None
        }
    encoder = Encoder.load(inputs)
    examples = encoder.read(rows, **reading)
    for note in examples.notes:
        show(note, file=sys.stderr)
    model, classes = _model(stored, encoder), encoder.classes
    outputs = np.empty((len(examples), len(classes) or 1), np.float32)
    at_once = max(BATCH, VALUES_AT_ONCE // math.prod(encoder.shape))
    for start in range(0, len(examples), at_once):
        features = torch.tensor(encoder.transform(examples[start : start + at_once]))
        with torch.no_grad():
            parts = [
                as_outputs(model(batch), not classes)[:, : outputs.shape[1]]
                for batch in features.split(BATCH)
            ]
        outputs[start : start + at_once] = torch.cat(parts).float().numpy()
    columns: dict[str, Any] = {
        "prediction": encoder.inverse(outputs.argmax(1) if classes else outputs[:, 0])
    }
    probabilities = torch.from_numpy(outputs).double().softmax(1).numpy().T
    columns |= {
        f"probability_{name}": column for name, column in zip(classes, probabilities, strict=False)
    }
    if examples.files is not None:
        columns = {"file": examples.files} | columns
    return pd.DataFrame(columns, index=rows.index if isinstance(rows, pd.DataFrame) else None)


def _inputs_from_training_data(stored: StoredModel) -> dict[str, Any]:
    """Format 1 kept no encoders for a single run, so they are fitted again."""
    node, manifest = stored.config["data"], load_manifest(stored.weights.parents[2])
    schema = next(schema for schema, names in DATA_NAMES.items() if node["name"] in names)
    data = prepare(schema(**node), usercode.instantiate)
    if manifest is None or data.fingerprint != manifest.data[0].fingerprint:
        raise DropsweepError(
            "This run stored no inputs.json, and its training data now reads differently. Run it again."
        )
    return data.inputs()


def _model(stored: StoredModel, encoder: Encoder) -> nn.Module:
    try:
        model = build_model(stored.config["model"], encoder.shape, len(encoder.classes) or 1, 0)
        model.load_state_dict(torch.load(stored.weights, weights_only=True, map_location="cpu"))
    except DropsweepError:
        raise
    except pickle.UnpicklingError as error:
        raise DropsweepError(
            f"{stored.weights} holds more than tensors, or is damaged, so it was not loaded."
        ) from error
    except Exception as error:
        raise DropsweepError(
            f"{stored.weights} does not fit {stored.config['model']['_target_']}: {describe_error(error)}"
        ) from error
    return model.eval()

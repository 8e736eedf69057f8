"""What is stored with the weights of a user's model, to tell later whether its code is the same.

That is a digest of its files, and its outputs for a few made-up examples. Those outputs tell a
harmless edit from one that makes it another model.
"""

import copy
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dropsweep.config import usercode
from dropsweep.config.code_digests import imports_digest
from dropsweep.config.schema import BUILT_IN_MODELS
from dropsweep.storage.model_to_use import MODEL_CODE

# Stored outputs depend on these two, so they must never change.
_N_EXAMPLES = 7
_MOST_OUTPUTS_EACH = 16
# As a share of the largest output. Another CPU rounds differently, but by far less.
_TOLERANCE = 1e-3


def model_digest(node: dict[str, Any]) -> str | None:
    """A hash of the files behind a config's `model` node. None for a built-in model."""
    if node["_target_"] in BUILT_IN_MODELS:
        return None
    targets = tuple(usercode.targets_in(node))
    return _digest_on_first_use(targets, tuple(map(usercode.load, targets)))


@cache
def _digest_on_first_use(targets: tuple[str, ...], _loaded: tuple[Any, ...]) -> str:
    """A process goes on running the code that it has `_loaded`, whatever becomes of the files."""
    digests = [usercode.source_digest(target) for target in targets]
    digests.append(imports_digest(targets))
    return usercode.short_digest(" ".join(map(str, digests)).encode())


def with_model_code(inputs: Any, digest: str | None, model: nn.Module) -> dict[str, Any]:
    """The contents of the inputs.json for the weights that the model holds."""
    if digest is None:
        return inputs
    outputs = made_up_outputs(model, inputs["shape"], inputs["as_ids"])
    return inputs | {MODEL_CODE: {"digest": digest, "outputs": outputs}}


def made_up_outputs(model: nn.Module, shape: Sequence[int], as_ids: bool) -> list[float] | None:
    """Its outputs in eval mode. None if they are not finite, or if it fails on such examples."""
    tensors = [*model.parameters(), *model.buffers()]
    try:
        # A GPU may round much more coarsely, and predictions are made on the CPU.
        if not all(tensor.is_cpu for tensor in tensors):
            model = copy.deepcopy(model).cpu()
        model.eval()
        with torch.no_grad():
            outputs = model(_made_up_examples(model, shape, as_ids))
        kept = outputs.reshape(_N_EXAMPLES, -1)[:, :_MOST_OUTPUTS_EACH]
    except Exception:
        # A model may insist on examples like its real ones, and that must not fail its trial.
        return None
    if not kept.isfinite().all():
        return None
    return kept.flatten().tolist()


def outputs_agree(stored: list[float], found: list[float] | None) -> bool:
    if found is None or len(found) != len(stored):
        return False
    largest = np.abs(stored).max()
    return np.allclose(found, stored, rtol=0, atol=_TOLERANCE * largest)


def _made_up_examples(model: nn.Module, shape: Sequence[int], as_ids: bool) -> Tensor:
    # NumPy keeps the stream of this generator the same in every release.
    random = np.random.RandomState(0)
    size = (_N_EXAMPLES, *shape)
    if not as_ids:
        return torch.tensor(random.standard_normal(size), dtype=torch.float32)
    tables = [each for each in model.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)]
    n_ids = min(table.num_embeddings for table in tables)
    return torch.tensor(random.randint(n_ids, size=size), dtype=torch.int64)

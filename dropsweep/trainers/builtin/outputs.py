"""What a model has to return for its loss and its gap to mean anything.

In each check, `name` is what the message calls the model.
"""

from typing import Any

import torch
from torch import Tensor

from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError

# How autograd's names begin, for the operations that move values about without changing them.
# Padding is among them, as `as_outputs` does it to a lone logit.
_RESHAPING = (
    "Squeeze",
    "Unsqueeze",
    "View",
    "Reshape",
    "Select",
    "Slice",
    "Clone",
    "Alias",
    "ConstantPad",
)
_ROUNDING_OF_A_SUM = 1e-4


def require_shape(name: str, outputs: Any, n_examples: int, data: PreparedData) -> None:
    if isinstance(outputs, Tensor):
        shape = list(outputs.shape)
        if _suits_the_task(shape, n_examples, n_classes=len(data.classes)):
            return
        given = str(shape)
    else:
        given = type(outputs).__name__
    wanted = "a logit for each class" if data.classes else "one number for each example"
    raise DropsweepError(
        f"{name} must return {wanted}, here {[n_examples, data.n_outputs]}, but gave {given}. "
        "A model that takes num_classes or n_classes is told how many outputs to have."
    )


def require_repeatable(name: str, scored: Tensor, scored_again: Tensor) -> None:
    """Both are the outputs for one batch in eval mode."""
    if not torch.allclose(scored, scored_again, equal_nan=True):
        raise DropsweepError(
            f"{name} is random in eval mode, and the gap is measured with dropout off. "
            "Use nn.Dropout, or pass training=self.training to F.dropout."
        )


def require_logits(name: str, scored: Tensor, trained: Tensor) -> None:
    """`scored` is from eval mode. `trained` is from training mode, with autograd's graph."""
    if _rows_are_distributions(scored):
        final_layer = "Softmax"
    elif _last_operation(trained).startswith("Sigmoid"):
        final_layer = "Sigmoid"
    else:
        return
    raise DropsweepError(
        f"{name} returns probabilities. The loss applies softmax itself, and twice would flatten "
        f"what is learned and distort the gap. Remove the final {final_layer}."
    )


def _suits_the_task(shape: list[int], n_examples: int, n_classes: int) -> bool:
    is_regression = n_classes == 0
    is_one_number_each = shape in ([n_examples], [n_examples, 1])
    if is_regression:
        return is_one_number_each
    if is_one_number_each and n_classes == 2:
        return True
    return shape == [n_examples, n_classes]


def _rows_are_distributions(outputs: Tensor) -> bool:
    if outputs.ndim != 2 or (outputs < 0).any():
        return False
    distances_from_one = (outputs.sum(1) - 1).abs()
    return bool((distances_from_one < _ROUNDING_OF_A_SUM).all())


def _last_operation(outputs: Tensor) -> str:
    """Autograd's name for the last operation that changed the values, or "" if it saw none."""
    operation: Any = outputs.grad_fn
    while operation and operation.name().startswith(_RESHAPING):
        operation, _ = operation.next_functions[0]  # the one that made its input
    return operation.name() if operation else ""

"""Telling whether a model has been made to do more than its classes say."""

from torch import Tensor, nn

# Torch has no public way to ask for hooks, but it keeps each kind in a dict that is named for it.
_MODULE_HOOKS = [
    name for name in vars(nn.Module()) if name.endswith("_hooks") and "state_dict" not in name
]
_GLOBAL_HOOKS = [
    hooks
    for name, hooks in vars(nn.modules.module).items()
    if name.endswith(("ward_hooks", "ward_pre_hooks"))
]
_TENSOR_HOOKS = [
    name for name in dir(Tensor) if name.endswith("_hooks") and not callable(getattr(Tensor, name))
]


def is_altered(model: nn.Module) -> bool:
    """By a hook of any kind, or by a `forward` that was set on one of its modules."""
    states = [vars(module) for module in model.modules()]
    return (
        any(_GLOBAL_HOOKS)
        or any("forward" in state or any(state[name] for name in _MODULE_HOOKS) for state in states)
        or any(
            getattr(parameter, name) for parameter in model.parameters() for name in _TENSOR_HOOKS
        )
    )

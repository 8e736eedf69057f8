"""Telling whether a model has been made to do more than its classes say."""

from collections.abc import Iterable
from operator import attrgetter, itemgetter

from torch import Tensor, nn

# Torch has no public way to ask for hooks, but it keeps each kind in a dict that is named for it.
_MODULE_HOOK_NAMES = [
    name for name in vars(nn.Module()) if name.endswith("_hooks") and "state_dict" not in name
]
_TENSOR_HOOK_NAMES = [
    name for name in dir(Tensor) if name.endswith("_hooks") and not callable(getattr(Tensor, name))
]
_hooks_of_module = itemgetter(*_MODULE_HOOK_NAMES)
_hooks_of_tensor = attrgetter(*_TENSOR_HOOK_NAMES)
_PASS_HOOK_ENDINGS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
_GLOBAL_HOOKS = [
    hooks for name, hooks in vars(nn.modules.module).items() if name.endswith(_PASS_HOOK_ENDINGS)
]


def is_altered(model: nn.Module) -> bool:
    """Whether it has a hook of any kind, or a `forward` that was set on one of its modules."""
    return are_altered(model.modules(), model.parameters())


def are_altered(modules: Iterable[nn.Module], parameters: Iterable[Tensor]) -> bool:
    """The same for a caller that asks often, and has listed the model's parts."""
    if any(_GLOBAL_HOOKS):
        return True
    for module in modules:
        attributes = vars(module)
        if "forward" in attributes:
            return True
        if any(_hooks_of_module(attributes)):
            return True
    return any(any(_hooks_of_tensor(parameter)) for parameter in parameters)

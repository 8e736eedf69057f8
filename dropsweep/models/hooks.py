"""Telling whether a model has been made to do more than its classes say."""

from torch import Tensor, nn

# Torch has no public way to ask for hooks, but it keeps each kind in a dict that is named for it.
_MODULE_HOOK_NAMES = [
    name for name in vars(nn.Module()) if name.endswith("_hooks") and "state_dict" not in name
]
_TENSOR_HOOK_NAMES = [
    name for name in dir(Tensor) if name.endswith("_hooks") and not callable(getattr(Tensor, name))
]
_PASS_HOOK_ENDINGS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
_GLOBAL_HOOKS = [
    hooks for name, hooks in vars(nn.modules.module).items() if name.endswith(_PASS_HOOK_ENDINGS)
]


def is_altered(model: nn.Module) -> bool:
    """Whether it has a hook of any kind, or a `forward` that was set on one of its modules."""
    if any(_GLOBAL_HOOKS):
        return True
    for module in model.modules():
        attributes = vars(module)
        if "forward" in attributes:
            return True
        if any(attributes[name] for name in _MODULE_HOOK_NAMES):
            return True
    for parameter in model.parameters():
        if any(getattr(parameter, name) for name in _TENSOR_HOOK_NAMES):
            return True
    return False

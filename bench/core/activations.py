"""Gives each use of an activation its own out-of-place module.

Rule-based methods attach their rules to modules. They miss an activation that is a plain function, and
confuse the uses of one that is shared. Max pooling has such rules too, so it counts as an activation here.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

MODULES: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "selu": nn.SELU,
    "celu": nn.CELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "mish": nn.Mish,
    "softplus": nn.Softplus,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "hardtanh": nn.Hardtanh,
    "hardswish": nn.Hardswish,
    "hardsigmoid": nn.Hardsigmoid,
    "max_pool2d": nn.MaxPool2d,
}
"""By the name of the function or tensor method that does the same."""


def is_activation(module: nn.Module) -> bool:
    return type(module) in MODULES.values() and not getattr(module, "return_indices", False)


def module_for(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> nn.Module | None:
    """An out-of-place module that does what the call `name(*args, **kwargs)` does, if that is an activation."""
    kind = MODULES.get(name.removesuffix("_"))
    if kind is None or not args or "out" in kwargs:
        return None
    module = kind(*args[1:], **kwargs).eval()
    if hasattr(module, "inplace"):
        module.inplace = False  # type: ignore[assignment]
    return module


def _signature(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
    return repr((name, args[1:], kwargs))


class Calls(TorchFunctionMode):
    """Notes each activation that a pass calls, and the size of each tensor that it makes."""

    def __init__(self) -> None:
        super().__init__()
        self.activations: list[tuple[str, nn.Module]] = []
        self.sizes: list[int] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if (module := module_for(name, args, kwargs)) is not None:
            self.activations.append((_signature(name, args, kwargs), module))
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result._base is None:
            self.sizes.append(result.numel())
        return result


class Redirected(nn.Module):
    """Stands where the user's activation module stood, so that rules attach to the `Sites` alone."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.training = False
        self.hidden = (module,)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.hidden[0].forward(inputs)

    def extra_repr(self) -> str:
        return repr(self.hidden[0])


class Sites(nn.ModuleList):
    """A module for each activation call of a pass. Inside `routing()`, the calls go through them."""

    def __init__(self, calls: Sequence[tuple[str, nn.Module]] = ()) -> None:
        super().__init__(module for _, module in calls)
        self.training = False
        self.by_signature: dict[str, list[nn.Module]] = {}
        for signature, module in calls:
            self.by_signature.setdefault(signature, []).append(module)

    def routing(self) -> TorchFunctionMode:
        return _Routing(self.by_signature)


class _Routing(TorchFunctionMode):
    def __init__(self, sites: dict[str, list[nn.Module]]) -> None:
        super().__init__()
        self.unused = {signature: iter(modules) for signature, modules in sites.items()}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name.removesuffix("_") in MODULES:
            site = next(self.unused.get(_signature(name, args, kwargs), iter(())), None)
            if site is not None and (name.endswith("_") or kwargs.get("inplace")):
                return args[0].copy_(site(args[0].clone()))
            if site is not None:
                return site(args[0])
        return func(*args, **kwargs)


def make_out_of_place(net: nn.Module) -> None:
    for module in net.modules():
        if getattr(module, "inplace", False) is True:
            module.inplace = False  # type: ignore[assignment]


def give_sites(net: nn.Module, images: Tensor) -> Sites:
    """The sites that `net` needs, its own activation modules being redirected to them. None if it needs none."""
    uses: Counter[nn.Module] = Counter()
    own = [module for module in net.modules() if is_activation(module)]
    hooks = [module.register_forward_pre_hook(lambda used, _: uses.update([used])) for module in own]
    with Calls() as calls:
        net(images)
    for hook in hooks:
        hook.remove()
    in_place = any(getattr(module, "inplace", False) for module in uses)
    if len(uses) == len(calls.activations) and not in_place:
        return Sites()
    for parent in list(net.modules()):
        # `named_children` would skip the second place of a module that is registered twice.
        for name, child in list(parent._modules.items()):
            if child is not None and is_activation(child):
                setattr(parent, name, Redirected(child))
    return Sites(calls.activations)

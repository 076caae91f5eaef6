"""Gives each use of an activation its own out-of-place module.

Rule-based methods attach their rules to modules. They miss an activation that is a plain function, and
confuse the uses of one that is shared. Max pooling has such rules too, so it counts as an activation here.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from .pooling import SeparateWindows, overlaps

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
    """An out-of-place module that does what `name(*args, **kwargs)` does, if that is an activation."""
    kind = MODULES.get(name.removesuffix("_"))
    if kind is None or not args or "out" in kwargs:
        return None
    options = list(args[1:])
    if kind is nn.MaxPool2d and len(options) > 4:
        options.insert(4, False)  # The module takes `return_indices` before `ceil_mode`.
    module = kind(*options, **kwargs).eval()
    if hasattr(module, "inplace"):
        module.inplace = False  # type: ignore[assignment]
    return module


def _signature(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
    return repr((name, args[1:], kwargs))


class Calls(TorchFunctionMode):
    """Notes each activation that a pass calls, and what each call reads and makes."""

    def __init__(self) -> None:
        super().__init__()
        self.activations: list[tuple[str, nn.Module]] = []
        self.sizes: list[int] = []
        self._readers: Counter[Tensor] = Counter()
        self._inputs: list[Tensor] = []
        self._outputs: set[Tensor] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        result = func(*args, **kwargs)
        if isinstance(result, Tensor):
            self.sizes.append(result.numel() if result._base is None else 0)
            self._readers.update(arg for arg in tree_leaves(args) if isinstance(arg, Tensor))
            if (module := module_for(name, args, kwargs)) is not None:
                self.activations.append((_signature(name, args, kwargs), module))
                self._inputs.append(args[0])
                self._outputs.add(result)
        return result

    def tangled(self) -> set[type]:
        """The kinds of activation that Captum would get wrong even as modules that are used once.

        It hooks an activation's input, which goes wrong if that has another reader, or another rule's hook.
        """
        return {
            _kind(module)
            for (_, module), given in zip(self.activations, self._inputs, strict=True)
            if self._readers[given] > 1 or given in self._outputs or overlaps(module)
        }


def _kind(module: nn.Module) -> type:
    return nn.Hardtanh if isinstance(module, nn.ReLU6) else type(module)  # ReLU6 calls `hardtanh`.


class Redirected(nn.Module):
    """Stands where the user's activation module stood, so that rules attach to the `Sites` alone."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.training = False
        self.hidden = (module,)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.hidden[0](inputs)

    def extra_repr(self) -> str:
        return repr(self.hidden[0])


class Sites(nn.ModuleList):
    """A module for each activation call of a pass. Inside `routing()`, the calls go through them."""

    def __init__(self, calls: Sequence[tuple[str, nn.Module]] = ()) -> None:
        super().__init__(SeparateWindows(site) if overlaps(site) else site for _, site in calls)
        self.eval()
        self.by_signature: dict[str, list[nn.Module]] = {}
        for (signature, _), module in zip(calls, self, strict=True):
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
                return site(args[0].view_as(args[0]))
        return func(*args, **kwargs)


def make_out_of_place(net: nn.Module) -> None:
    for module in net.modules():
        if getattr(module, "inplace", False) is True:
            module.inplace = False  # type: ignore[assignment]


def give_sites(net: nn.Module, images: Tensor) -> Sites:
    """Sites for each kind of activation that needs them. `net`'s own modules of that kind are redirected."""
    used: set[nn.Module] = set()
    with ExitStack() as hooks, Calls() as calls:
        for module in filter(is_activation, net.modules()):
            hooks.enter_context(module.register_forward_pre_hook(lambda called, _: used.add(called)))
        net(images)
    unserved = Counter(_kind(module) for _, module in calls.activations) - Counter(map(_kind, used))
    kinds = {*unserved, *calls.tangled()}
    for parent in list(net.modules()):
        # `named_children` would skip the second place of a module that is registered twice.
        for name, child in list(parent._modules.items()):
            if child is not None and is_activation(child) and _kind(child) in kinds:
                setattr(parent, name, Redirected(child))
    return Sites([call for call in calls.activations if _kind(call[1]) in kinds])

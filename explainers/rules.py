"""What rule-based methods share: replacing an operation's gradient, and finding operations with no rule.

Rules attach to calls, not to modules, so it does not matter how the model spells an operation.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bench.core import NotApplicable
from bench.core.activations import MODULES
from bench.core.prepared import Prepared

from .gradients import chosen

Backward = Callable[[Tensor], Tensor | tuple[Tensor, ...]]

ELEMENTWISE = frozenset(MODULES) - {"max_pool2d"}
# Operations go by the names of their autograd nodes, as `_operation` spells them.
MOVES = frozenset(
    {"rule", "accumulate grad", "alias", "clone", "copy", "copy slices", "to copy", "as strided"}
    | {"view", "unsafe view", "reshape alias", "squeeze", "unsqueeze", "t", "transpose", "permute"}
    | {"cat", "stack", "split", "split with sizes", "unbind", "slice", "select", "index", "index select"}
    | {"gather", "flip", "roll", "expand", "repeat", "unfold", "im col", "pixel shuffle", "pixel unshuffle"}
    | {"constant pad nd", "reflection pad", "replication pad"}
)
"""They only move values about."""
LINEAR = MOVES | (
    {"add", "sub", "rsub", "neg", "mul", "div", "sum", "mean", "add of two tensors", "sub of two tensors"}
    | {"convolution", "addmm", "mm", "bmm", "mv", "batch norm", "avg pool", "adaptive avg pool", "upsample"}
)
MAXIMA = frozenset({"max pool", "adaptive max pool", "max", "amax"})


class Rules(TorchFunctionMode):
    """While active, hands each call that `names` lists to `apply`, in its out-of-place form."""

    method: str
    """The method's name, for messages."""
    names: Collection[str]
    plain: Collection[str]
    """The operations whose ordinary gradient is the method's rule."""

    def apply(self, name: str, call: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        raise NotImplementedError

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        spelled, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        name = spelled.strip("_")
        if name not in self.names or not args:
            return func(*args, **kwargs)
        if kwargs.pop("inplace", False) or spelled == f"{name}_":

            def on_a_copy(first: Tensor, *rest: Any, **options: Any) -> Tensor:
                return func(first.clone(), *rest, **options)

            return args[0].copy_(self.apply(name, on_a_copy, args[0].clone(), *args[1:], **kwargs))
        return self.apply(name, func, *args, **kwargs)

    def propagate(
        self, model: Prepared, images: Tensor, targets: Tensor, *, from_logit: bool = False
    ) -> tuple[Tensor, Tensor]:
        """What reaches the pixels [N, C, H, W] from 1 at each target, or from its logit; and those logits."""
        images = images.detach().requires_grad_()
        with self:
            outputs = model.run(images)
        require_rules(self.method, outputs, self.plain)
        logits = chosen(outputs, targets)
        start = logits.detach() if from_logit else torch.ones_like(logits)
        return torch.autograd.grad(logits, images, start)[0], logits.detach()


class Rule(torch.autograd.Function):
    """`Rule.apply(compute, *inputs)`, where `compute()` returns the result and its `Backward`."""

    @staticmethod
    def forward(ctx: Any, compute: Callable[[], tuple[Tensor, Backward]], *inputs: Tensor) -> Tensor:
        result, ctx.rule = compute()
        return result

    @staticmethod
    def backward(ctx: Any, *arriving: Tensor) -> Any:
        leaving = ctx.rule(arriving[0])
        return (None, leaving) if isinstance(leaving, Tensor) else (None, *leaving)


def with_rule(result: Tensor, backward: Backward, *inputs: Tensor) -> Tensor:
    """`result`, from which `backward` takes what arrives back to `inputs`."""
    return Rule.apply(lambda: (result.detach(), backward), *inputs)


def require_rules(method: str, logits: Tensor, known: Collection[str]) -> None:
    """Raise `NotApplicable` if an operation between the image and `logits` is not `known`."""
    if unknown := sorted({name for name in map(_operation, _nodes(logits)) if name not in known}):
        raise NotApplicable(f"{method} has no rule for: {', '.join(unknown)}")


def _nodes(result: Tensor) -> Iterator[Any]:
    waiting: list[Any] = [result.grad_fn]
    seen = {None}
    for node in waiting:
        if node not in seen:
            seen.add(node)
            waiting.extend(following for following, _ in node.next_functions)
            yield node


def _operation(node: Any) -> str:
    kind = re.sub(r"Backward.*|^Native|^Cudnn|^Miopen|^Mkldnn|\dD|WithIndices", "", type(node).__name__)
    name = " ".join(re.findall("[A-Z][a-z]*", kind)).lower() or kind
    if name.startswith("scaled dot product"):
        return "attention"
    if name.startswith("upsample"):
        return "upsample"
    if name == "batch norm" and getattr(node, "_saved_training", False):
        return "instance norm"
    # The weights are frozen, so only an operand that depends on the image leads anywhere.
    varies = [following is not None for following, _ in node.next_functions]
    if name == "div" and any(varies[1:]):
        return "division by a tensor"
    if name in ("add", "sub", "mul", "mm", "bmm", "mv", "addmm", "convolution") and sum(varies[-2:]) > 1:
        return f"{name if name in ('add', 'sub') else 'product'} of two tensors"
    return name

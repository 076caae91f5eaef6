"""The model as explainers and metrics see it."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from typing import Any, Literal

import torch
from torch import Tensor, fx, nn

from .activations import Sites
from .copies import detached_activations
from .logits import AsLogits, probe_images
from .tracing import flat_graph

Precision = Literal["fp32", "bf16", "fp16"]
_AUTOCAST = {"bf16": torch.bfloat16, "fp16": torch.float16}
# What a model's code raises when a rewrite, or a symbol in place of a tensor, does not suit it.
UNSUITED = (RuntimeError, ValueError, TypeError, AssertionError, LookupError, AttributeError, NameError)


class Prepared(nn.Module):
    """Maps float32 images [N, C, H, W] in 0..1 to float32 logits [N, classes], in eval mode.

    `prepare` makes it, from a private copy whose parameters are frozen. It survives `copy.deepcopy` and
    pickling. The user's submodules are its attributes too, as in `model.layer4`.
    """

    def __init__(self, net: AsLogits, example: Tensor) -> None:
        super().__init__()
        self.net = net
        self.sites = Sites()
        self.image_shape = tuple(example.shape[1:])
        # A buffer follows the model from device to device, even if it has no weights.
        self.register_buffer("_anchor", example.new_empty(0), persistent=False)
        self.precision: Precision = "fp32"
        self.differentiable = all(getattr(part, "differentiable", True) for part in net.modules())
        self.channels_last = False
        self.batch_size = 4
        """Images to a pass. Read it on each call: it halves when memory runs out."""
        self.passes = 0
        """Images that have been through the model, or that a shortcut has stood in for."""
        self._traceable: bool | None = None

    def forward(self, images: Tensor) -> Tensor:
        if isinstance(images, fx.Proxy):
            return self.net(images)
        routed = _hooked(self.sites)
        if not routed and not _hooked([self.net.module]):
            return self.run(images)
        # Code with hooks expects what an ordinary model gives: the usual layout, and gradients at every
        # layer, which frozen weights alone would not bring.
        if torch.is_grad_enabled() and not images.requires_grad:
            images = images.detach().requires_grad_()
        with self.sites.routing() if routed else nullcontext():
            return self._counted(images)

    def run(self, images: Tensor) -> Tensor:
        """`forward`, making no allowance for other people's hooks."""
        return self._counted(self.laid_out(images))

    def _counted(self, images: Tensor) -> Tensor:
        self.passes += len(images)
        with self.at_precision():
            return self.net(images)

    def at_precision(self) -> AbstractContextManager[Any]:
        """Autocast, if `precision` asks for it."""
        if self.precision == "fp32":
            return nullcontext()
        return torch.autocast(self._anchor.device.type, _AUTOCAST[self.precision])

    def laid_out(self, images: Tensor) -> Tensor:
        """`images` in the memory layout in which this model runs fastest."""
        if not self.channels_last or images.is_contiguous(memory_format=torch.channels_last):
            return images
        # Going through a flat view hands the gradient back in the caller's layout.
        return images.flatten(1).view_as(images).contiguous(memory_format=torch.channels_last)

    def layer(self, name: str) -> nn.Module:
        """A submodule, by its name in the user's model. A forward hook on it fires in `forward`."""
        return self.net.module.get_submodule(name)

    def probe(self) -> Tensor:
        """[2, C, H, W] fixed images, for finding out how the model is built."""
        return probe_images(torch.full((1, *self.image_shape), 0.5, device=self._anchor.device))

    def graph(self) -> fx.GraphModule | None:
        """`forward` in float32 as a new flat graph over the same modules, or None if it cannot be traced.

        Each activation is a call to an out-of-place module that no other node calls.
        """
        if self._traceable is False:
            return None
        with if_it_suits():
            graph = flat_graph(self.net)
            if self._traceable is None:
                with torch.no_grad():
                    self._traceable = agree(graph(self.probe()), self.net(self.probe()))
            return graph if self._traceable else None
        return None

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or name == "net":
                raise
            return getattr(self.net.module, name)

    def __getitem__(self, index: int | slice) -> nn.Module:
        return self.net.module[index]  # type: ignore[index]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Prepared":
        copy = memo[id(self)] = object.__new__(type(self))
        for key, tensor in detached_activations(self).items():
            memo.setdefault(key, tensor)
        vars(copy).update(deepcopy(vars(self), memo))
        return copy


@contextmanager
def if_it_suits() -> Iterator[None]:
    """Leave the block if the model's code refuses what is tried in it. A full GPU is no such refusal."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except UNSUITED:
        pass


def agree(logits: Tensor, reference: Tensor, tolerance: float = 1e-3) -> bool:
    """Whether two sets of logits are equal but for rounding, relative to the largest."""
    slack = tolerance * float(reference.nan_to_num(0, 0, 0).abs().max())
    return logits.shape == reference.shape and torch.allclose(logits, reference, 0, slack, equal_nan=True)


def _hooked(modules: Iterable[nn.Module]) -> bool:
    """Whether any of `modules` or their parts has a hook. It runs on every pass, so it builds no names."""
    waiting: list[Any] = list(modules)
    for part in waiting:
        if part is not None:
            if part._forward_hooks or part._forward_pre_hooks or part._backward_hooks:
                return True
            if part._backward_pre_hooks:
                return True
            waiting.extend(part._modules.values())
    return False

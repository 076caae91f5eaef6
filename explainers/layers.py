"""Finding the layer that a layer method reads, and reading it as a grid of features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from bench.core import BadInput, NotApplicable
from bench.core.errors import suggestion
from bench.core.logits import AsLogits
from bench.core.prepared import Prepared

Grid = tuple[int, int]
_MOST_EXTRA_TOKENS = 8
"""Class, distillation and register tokens, which come before the patches."""


@dataclass(frozen=True)
class Layer:
    module: nn.Module
    as_grid: Callable[[Tensor], Tensor]
    """From the module's output, or its gradient, to [N, K, h, w]."""
    transposed: bool
    """The module's output is not already so."""


_found: WeakKeyDictionary[Prepared, dict[str | None, list[Layer]]] = WeakKeyDictionary()


def find_layers(model: Prepared, name: str | None) -> list[Layer]:
    """The named layer, or the default. An ensemble has one in each member, unless `name` picks one out."""
    known = _found.setdefault(model, {})
    if name not in known:
        parts = members(model)
        if name is not None and any(name not in _names(part) for part in parts):
            parts = [model.net]
        known[name] = [_find(part, model.probe(), name) for part in parts]
    return known[name]


def members(model: Prepared) -> list[AsLogits]:
    """The models inside an ensemble, or else the one model."""
    return [part for part in model.modules() if isinstance(part, AsLogits) and not _holds_models(part)]


def _holds_models(net: AsLogits) -> bool:
    return any(isinstance(part, AsLogits) for part in net.module.modules())


def _names(net: AsLogits) -> dict[str, nn.Module]:
    """As the user knows them, without the wrappers around an ensemble's members."""
    modules = net.module.named_modules(remove_duplicate=False)
    return {name.replace(".net.module", ""): part for name, part in modules}


@contextmanager
def watching(
    modules: Sequence[nn.Module], see: Callable[[nn.Module, Tensor], Tensor | None]
) -> Iterator[None]:
    """Show `see` each tensor that one of `modules` returns. What it returns takes the tensor's place."""

    def hook(module: nn.Module, _: Any, output: Any) -> Tensor | None:
        return see(module, output) if isinstance(output, Tensor) and output.is_floating_point() else None

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(hook))
        yield


def token_grid(tokens: int, convolved: Sequence[Grid], image: Sequence[int]) -> Grid | None:
    """The patches' grid: that of the last convolution which fits, or else of square patches of the image."""
    height, width = image[-2:]
    squares = [(height // p, width // p) for p in range(1, height + 1) if height % p == width % p == 0]
    fits = (
        (rows, columns)
        for rows, columns in (*reversed(convolved), *squares)
        if rows * columns > 1 and 0 <= tokens - rows * columns <= _MOST_EXTRA_TOKENS
    )
    return next(fits, None)


def merged(maps: Sequence[Tensor], images: Tensor) -> Tensor:
    """[N, 1, H, W] from one coarse map [N, h, w] for each layer.

    The layers of an ensemble's members have different units, so each map is scaled to a peak of 1 first.
    """
    if len(maps) > 1:
        maps = [one / one.abs().amax((1, 2), keepdim=True).clamp_min(1e-30) / len(maps) for one in maps]
    return torch.stack([enlarged(one[:, None], images) for one in maps]).sum(0)


def enlarged(grids: Tensor, images: Tensor) -> Tensor:
    return interpolate(grids, images.shape[2:], mode="bilinear", align_corners=False)


@torch.enable_grad()
def _find(net: AsLogits, images: Tensor, name: str | None) -> Layer:
    named = None if name is None else _names(net).get(name)
    if name is not None and named is None:
        raise BadInput(f"the model has no layer {name!r}{suggestion(name, filter(None, _names(net)))}")
    survey = _Survey(net, images)
    if named is None:
        return survey.default()
    if named not in survey.outputs or (as_grid := survey.reader(named)) is None:
        raise NotApplicable(f"the layer {name!r} does not give a grid of features")
    return Layer(named, as_grid, as_grid is not _as_it_is)


def _as_it_is(features: Tensor) -> Tensor:
    return features


class _Survey:
    """What each module of a model returns, last of all, in one pass."""

    def __init__(self, net: AsLogits, images: Tensor) -> None:
        self.images = images
        self.outputs: dict[nn.Module, Tensor] = {}
        # A scripted module takes no hooks.
        modules = [part for part in net.module.modules() if not isinstance(part, torch.jit.ScriptModule)]
        with watching(modules, self._note):
            self.logits = net(images.detach().requires_grad_())
        self.convolved: list[Grid] = [
            (output.shape[2], output.shape[3])
            for module, output in self.outputs.items()
            if isinstance(module, nn.Conv2d) and output.shape[2:].numel() > 1
        ]
        self.channels_last = {
            output.shape
            for module, output in self.outputs.items()
            if isinstance(module, nn.LayerNorm)
            and module.normalized_shape == output.shape[3:]
            and output.shape[2:] not in self.convolved
        }

    def _note(self, module: nn.Module, output: Tensor) -> None:
        self.outputs.pop(module, None)
        self.outputs[module] = output

    def reader(self, module: nn.Module) -> Callable[[Tensor], Tensor] | None:
        shape, count = self.outputs[module].shape, len(self.images)
        if len(shape) == 4 and shape[0] == count:
            return (lambda x: x.permute(0, 3, 1, 2)) if shape in self.channels_last else _as_it_is
        if len(shape) != 3 or count not in shape[:2]:
            return None
        batch = shape.index(count)
        if (grid := token_grid(shape[1 - batch], self.convolved, self.images.shape)) is None:
            return None
        return lambda x: x.movedim(batch, 0)[:, -grid[0] * grid[1] :].mT.unflatten(2, grid)

    def default(self) -> Layer:
        """The last features at the last convolution's size, or a later layer norm over the patches."""
        for module, output in reversed(self.outputs.items()):
            convolutional = output.ndim == 4 and output.shape[2:] in self.convolved[-1:]
            if not (convolutional or isinstance(module, nn.LayerNorm)):
                continue
            as_grid = self.reader(module)
            if as_grid and as_grid(output).shape[2:].numel() > 1 and self._matters(output, as_grid):
                return Layer(module, as_grid, as_grid is not _as_it_is)
        raise NotApplicable("the model has no layer with a grid of features")

    def _matters(self, output: Tensor, as_grid: Callable[[Tensor], Tensor]) -> bool:
        """After a transformer's last attention, only the class token reaches the logits."""
        if not self.logits.requires_grad:
            return output.ndim == 4
        if not output.requires_grad:
            return False
        (slope,) = torch.autograd.grad(self.logits[:, 0].sum(), output, retain_graph=True, allow_unused=True)
        return slope is not None and (output.ndim == 4 or bool(as_grid(slope).any()))

"""The one step that rewrites a model."""

from copy import deepcopy

from torch import Tensor, nn

from .prepared import Prepared


def prepare(module: nn.Module, example: Tensor) -> Prepared:
    """A private copy of `module`, on the device of `example`, which is [N, C, H, W] images in 0..1."""
    return Prepared(deepcopy(module).to(example.device).requires_grad_(False)).eval()

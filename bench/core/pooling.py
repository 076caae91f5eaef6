"""Max pooling whose windows overlap, restated so that they do not.

Captum's DeepLift unpools by assignment. Where two windows share their largest value, one's attribution
overwrites the other's, and the map no longer adds up. Every ResNet and DenseNet pools in that way.
"""

from typing import Any

import torch
from torch import Tensor, nn


def _pair(size: Any) -> tuple[int, ...]:
    return (size, size) if isinstance(size, int) else (size[0], size[-1])


def overlaps(module: nn.Module) -> bool:
    if not isinstance(module, nn.MaxPool2d) or _pair(module.dilation) != (1, 1):
        return False
    kernel, stride = _pair(module.kernel_size), _pair(module.stride or module.kernel_size)
    return stride[0] < kernel[0] or stride[1] < kernel[1]


class SeparateWindows(nn.Module):
    """Lays copies of the windows side by side, which is linear, and pools those."""

    def __init__(self, pool: Any) -> None:
        super().__init__()
        self.sides = tuple(zip(*map(_pair, (pool.kernel_size, pool.stride, pool.padding)), strict=True))
        self.ceil_mode = pool.ceil_mode
        self.pool = nn.MaxPool2d(pool.kernel_size)

    def forward(self, inputs: Tensor) -> Tensor:
        for dim, (kernel, stride, padding) in zip((-2, -1), self.sides, strict=True):
            size = inputs.shape[dim]
            last = size + padding - kernel + (stride - 1 if self.ceil_mode else 0)
            starts = torch.arange(-padding, min(last, size - 1) + 1, stride)
            # In place of padding, the edge is repeated, which leaves each window's largest value as it is.
            places = (starts[:, None] + torch.arange(kernel)).clamp(0, size - 1)
            inputs = inputs.index_select(dim, places.flatten().to(inputs.device))
        return self.pool(inputs)

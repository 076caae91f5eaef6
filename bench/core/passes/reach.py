"""Receptive fields, read from a traced graph.

A feature map's reach is a pair of bool matrices, [h, H] and [w, W]. Its position (i, j) can depend on the
pixel (y, x) only if `rows[i, y]` and `columns[j, x]`. A reach may be too wide, and never too narrow: whatever
is not listed here has none, and nor has anything after it.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import fx, nn
from torch.nn import functional as F

from .layers import Conv, Mean, PackedConv
from .nodes import module_of, operation, shape_of, variables


class Reach(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray


Link = Callable[[int, int, int], np.ndarray]
"""An axis (0 or 1) and its lengths before and after a layer, to bool [after, before]: what reads what."""

_POINTWISE = {
    *(nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.SELU, nn.CELU, nn.GELU, nn.SiLU, nn.Mish),
    *(nn.Sigmoid, nn.Tanh, nn.Softplus, nn.Hardswish, nn.Hardsigmoid, nn.Hardtanh, nn.LocalResponseNorm),
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, operator.pow),
    *(torch.add, torch.sub, torch.mul, torch.div, torch.abs, torch.clamp, torch.maximum, torch.minimum),
    *("add", "sub", "mul", "div", "abs", "clamp", "clone", "contiguous", "float", "to", "expand"),
}
_PADDING = {
    "zeros": "constant",
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def reaches(graph: fx.Graph) -> dict[fx.Node, Reach]:
    """The reach of each feature map that has a known one."""
    images, *rest = nodes = variables(graph)
    varying = set(nodes)
    known = {images: Reach(*(np.eye(length, dtype=bool) for length in shape_of(images)[2:]))}
    for node in rest:
        sources = [source for source in node.all_input_nodes if source in varying]
        if len(shape_of(node)) == 4 and all(source in known for source in sources) and (link := _link(node)):
            known[node] = Reach(
                *(
                    reduce(operator.or_, (_through(link, axis, known[one][axis], after) for one in sources))
                    for axis, after in enumerate(shape_of(node)[2:])
                )
            )
    return known


def _through(link: Link, axis: int, reach: np.ndarray, after: int) -> np.ndarray:
    return np.matmul(link(axis, len(reach), after), reach, dtype=np.float32) > 0


def _link(node: fx.Node) -> Link | None:
    kind, layer = operation(node), module_of(node)
    settings: tuple[Any, ...] = node.args[1:]
    named: dict[str, Any] = node.kwargs
    if kind in _POINTWISE or (kind is nn.BatchNorm2d and layer.running_mean is not None):
        return _same_place
    if kind in (torch.cat, torch.concat):
        return _same_place if (settings[0] if settings else named.get("dim")) in (1, -3) else None
    if kind in (Conv, PackedConv):
        return _convolution(layer.conv)
    if kind in (nn.MaxPool2d, nn.AvgPool2d):
        return _pool(layer.kernel_size, layer.stride, layer.padding, getattr(layer, "dilation", 1))
    if kind in (Mean, nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d, F.adaptive_avg_pool2d):
        return _adaptive_pool
    if kind in (nn.Upsample, F.interpolate):
        return _resize
    if kind is nn.ZeroPad2d:
        return _pad(layer.padding)
    # The other functions are known only where their settings are written out, not computed.
    if len(node.all_input_nodes) > 1 or not node.args:
        return None
    if kind is F.max_pool2d:
        return _pool(*settings, **named)
    if kind is F.avg_pool2d:
        return _pool(*settings[:3], **named)
    return _pad(*settings, **named) if kind is F.pad else None


def _same_place(axis: int, before: int, after: int) -> np.ndarray:
    return np.eye(after, dtype=bool) if before == after else np.ones((after, before), dtype=bool)


def _convolution(conv: nn.Conv2d) -> Link:
    padding: Any = conv.padding
    if isinstance(padding, str):
        spans = np.multiply(conv.dilation, np.subtract(conv.kernel_size, 1))
        padding = spans // 2 if padding == "same" else 0
    return partial(_sliding, conv.kernel_size, conv.stride, padding, conv.dilation, conv.padding_mode)


def _pool(
    kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1, *_: Any, **__: Any
) -> Link:
    return partial(_sliding, kernel_size, stride or kernel_size, padding, dilation, "zeros")


def _pad(pad: Sequence[int], mode: str = "constant", value: Any = None) -> Link:
    left, _, top = (*pad, 0)[:3]
    return partial(_sliding, 1, 1, (top, left), 1, mode)


def _sliding(
    kernel: Any, stride: Any, padding: Any, dilation: Any, mode: str, axis: int, before: int, after: int
) -> np.ndarray:
    """A window that starts `padding` before the edge. Each setting is one number, or one for each axis."""
    kernel, stride, padding, dilation = (
        np.broadcast_to(n, 2)[axis] for n in (kernel, stride, padding, dilation)
    )
    taps = np.arange(after)[:, None] * stride + np.arange(kernel) * dilation - padding
    margin = max(0, padding, taps.max() + 1 - before)
    # Counting from 1 leaves 0 for the padding that is constant.
    read = np.pad(np.arange(1, before + 1), margin, _PADDING[mode])[taps + margin]  # type: ignore[call-overload]
    links = np.zeros((after, before + 1), dtype=bool)
    np.put_along_axis(links, read, True, axis=1)
    return links[:, 1:]


def _adaptive_pool(axis: int, before: int, after: int) -> np.ndarray:
    cell, place = np.ogrid[:after, :before]
    return ((place + 1) * after > cell * before) & (place * after < (cell + 1) * before)


def _resize(axis: int, before: int, after: int) -> np.ndarray:
    """Wide enough for any mode: bicubic reads two steps each way, and alignment shifts by up to one."""
    scale = before / after
    centres = (np.arange(after)[:, None] + 0.5) * scale - 0.5
    return abs(np.arange(before) - centres) <= 3 * max(scale, 1)

"""The engine's own fast copy of a model, as a chain that can be run from one joint to another."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import torch
from torch import Tensor, fx, nn

from ..prepared import Prepared, agree, if_it_suits
from ..tracing import section
from .check import TOLERANCE, exactly, probe
from .layers import Conv, Dense, Readout
from .nodes import module_of, shape_of, source_of, variables
from .reach import Reach, reaches
from .rewrite import rewritten

Build = Callable[[slice], Tensor]

MOVE_COST = 30
"""Writing one number to memory and reading it back, in multiply-adds: the unit of every cost here."""
_DENSE_BATCH = 64


def batches(start: int, stop: int, size: int) -> list[slice]:
    return [slice(at, min(at + size, stop)) for at in range(start, stop, size)]


@dataclass(frozen=True, eq=False)
class Cut:
    """A feature map that all the rest of the model depends on alone, and whose reach is known."""

    node: fx.Node
    reach: Reach
    readout: Readout | None
    """The next layer, if it is a sum over positions."""

    @property
    def shape(self) -> torch.Size:
        """[C, h, w]"""
        return shape_of(self.node)[1:]

    @property
    def resume(self) -> fx.Node:
        """Where each sample's own pass begins."""
        return self.node if self.readout is None else next(iter(self.node.users))


class Network:
    """For images shaped like `images`, at the batch size and precision that `model` has at the time."""

    def __init__(self, model: Prepared, traced: fx.GraphModule, images: Tensor) -> None:
        self.model = model
        self.device = images.device
        self._module = rewritten(traced, images)
        self._sections: dict[tuple[fx.Node, fx.Node], fx.GraphModule] = {}
        nodes = variables(self._module.graph)
        self.first, self.last = nodes[0], source_of(nodes[-1])
        self.shape = shape_of(self.first)[1:]
        self.costs = dict(zip(nodes, accumulate(map(_cost, nodes)), strict=True))
        """Of one pass up to each node."""
        self._joints = _joints(nodes)
        self._neck = next((a for a, b in pairwise(self._joints) if _is_wide(b)), self.last)

    @cached_property
    def cuts(self) -> list[Cut]:
        """From the shallowest to the deepest."""
        known = reaches(self._module.graph)
        return [
            Cut(node, known[node], _readout_of(node))
            for node in self._joints[1:]
            if node in known and shape_of(node)[2:].numel() > 1
        ]

    def run(self, count: int, build: Build, start: fx.Node, stop: fx.Node) -> Tensor:
        """The values at `stop` of `count` samples whose values at `start` come from `build`."""
        size = self.model.batch_size
        # A wide dense layer spends its time reading its weights, so it takes several batches at once.
        large = size * min(16, max(1, _DENSE_BATCH // size))
        order = self._joints.index
        neck = sorted((start, self._neck, stop), key=order)[1]
        small = size if start is self.first or shape_of(start)[2:].numel() > 1 else large
        results = torch.empty(
            count, *shape_of(stop)[1:], device=self.device, memory_format=self._format(stop)
        )
        for rows in batches(0, count, large if neck is not stop else small):
            parts = [self._step(build(part), start, neck) for part in batches(rows.start, rows.stop, small)]
            results[rows] = self._step(_joined(parts), neck, stop)
        return results

    def _format(self, node: fx.Node) -> torch.memory_format:
        # cuDNN's channels-last kernels are made for tensor cores, which full float32 does not use.
        suits = self.device.type == "cpu" or self.model.precision != "fp32"
        return torch.channels_last if suits and len(shape_of(node)) == 4 else torch.contiguous_format

    def _step(self, values: Tensor, start: fx.Node, stop: fx.Node) -> Tensor:
        if start is stop:
            return values
        if (start, stop) not in self._sections:
            self._sections[start, stop] = section(self._module, start, stop)
        with self.model.at_precision():
            return self._sections[start, stop](values.contiguous(memory_format=self._format(start)))


def fast_copy(model: Prepared, shape: torch.Size, device: torch.device) -> Network | None:
    """For images of `shape` [C, H, W]. None if the model cannot be traced, or the copy fails its check."""
    images = probe(shape, device)
    with exactly(model) as plain:
        if (traced := model.graph()) is None:
            return None
        expected = plain(images)
        # Some operation of the model may refuse the copy's layers or its memory layout.
        with if_it_suits():
            network = Network(model, traced, images)
            logits = network.run(len(images), lambda rows: images[rows], network.first, network.last)
            return network if agree(logits, expected, TOLERANCE) else None
    return None


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _joints(nodes: list[fx.Node]) -> list[fx.Node]:
    """The nodes that nothing bypasses."""
    place = {node: at for at, node in enumerate(nodes)}
    joints, furthest = [], 0
    for at, node in enumerate(nodes[:-1]):
        if furthest <= at:
            joints.append(node)
        furthest = max([furthest, *(place[reader] for reader in node.users)])
    return joints


def _is_wide(node: fx.Node) -> bool:
    return isinstance(layer := module_of(node), Dense) and layer.weight.numel() > 2**20


def _readout_of(node: fx.Node) -> Readout | None:
    layer = module_of(next(iter(node.users)))
    return layer if len(node.users) == 1 and isinstance(layer, Readout) else None


def _cost(node: fx.Node) -> float:
    """Of one image through `node`."""
    layer, terms = module_of(node), 0
    if isinstance(layer, Conv):
        terms = layer.conv.weight[0].numel()
    elif isinstance(layer, Dense | nn.Linear):
        terms = shape_of(source_of(node))[1 if isinstance(layer, Dense) else -1 :].numel()
    return shape_of(node)[1:].numel() * (terms + MOVE_COST)

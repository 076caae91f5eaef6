"""A model cut into two stages, so that many gradients along a straight line cost less."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, fx, nn

from bench.core.passes.nodes import module_of, operation, source_of
from bench.core.prepared import Prepared, agree, if_it_suits
from bench.core.tracing import section

Stage = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Stages:
    """`body(stem(images))` is the model's logits. The stages share its weights."""

    stem: Stage
    """Affine, so a line of images stays a line: normalisation and the first convolution."""
    body: Stage


_known: WeakKeyDictionary[Prepared, Stages | None] = WeakKeyDictionary()


def stages_of(model: Prepared) -> Stages:
    """All of the model is its body if it cannot be traced, or if the cut changes its logits."""
    if model.precision == "fp32" and model not in _known:
        _known[model] = _checked(model)
    return (model.precision == "fp32" and _known[model]) or Stages(nn.Identity(), model.run)


@torch.no_grad()
def _checked(model: Prepared) -> Stages | None:
    if (traced := model.graph()) is None:
        return None
    stages, images = _cut(traced), model.probe()
    with if_it_suits():
        if agree(stages.body(stages.stem(model.laid_out(images))), model.net(images)):
            return stages
    return None


def _cut(traced: fx.GraphModule) -> Stages:
    for node in traced.graph.nodes:
        _pool_first(node)
    nodes = list(traced.graph.nodes)
    first, last = nodes[0], source_of(nodes[-1])
    bend = first
    while len(bend.users) == 1 and _is_affine(reader := next(iter(bend.users)), bend):
        bend = reader
    for node in nodes:
        _overwrite(node, spare=bend)
    return Stages(section(traced, first, bend), section(traced, bend, last))


def _is_affine(node: fx.Node, source: fx.Node) -> bool:
    if node.target in (operator.add, operator.sub, operator.mul, operator.truediv):
        other = node.args[1]
        return node.args[0] is source and (not isinstance(other, fx.Node) or other.op == "get_attr")
    kind = operation(node)
    return kind is nn.Conv2d or (kind is nn.BatchNorm2d and module_of(node).running_mean is not None)


def _pool_first(node: fx.Node) -> None:
    """A ReLU and a max pool commute, and after the pool the ReLU has less to do."""
    if operation(node) is nn.MaxPool2d:
        relu = source_of(node)
        if operation(relu) is nn.ReLU and len(relu.users) == 1:
            node.target, relu.target = relu.target, node.target


def _overwrite(node: fx.Node, spare: fx.Node) -> None:
    """A ReLU works in place on a tensor that was made for it alone. The graph's activations are its own."""
    if operation(node) is nn.ReLU:
        source = source_of(node)
        fresh = operation(source) in (nn.Conv2d, nn.BatchNorm2d, operator.add)
        module_of(node).inplace = fresh and source is not spare and len(source.users) == 1

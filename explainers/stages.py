"""A model cut into two stages, so that many gradients along a straight line cost less."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, fx, nn

from bench.core.prepared import UNSUITED, Prepared, agree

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
    try:
        logits = stages.body(stages.stem(model.laid_out(images)))
    except torch.OutOfMemoryError:
        raise
    except UNSUITED:
        return None
    return stages if agree(logits, model.net(images)) else None


def _cut(traced: fx.GraphModule) -> Stages:
    for node in traced.graph.nodes:
        _pool_first(node)
    nodes = list(traced.graph.nodes)
    first, last = nodes[0], nodes[-1].all_input_nodes[0]
    bend = first
    while len(bend.users) == 1 and _is_affine(reader := next(iter(bend.users)), bend):
        bend = reader
    for node in nodes:
        _overwrite(node, spare=bend)
    return Stages(_section(traced, first, bend), _section(traced, bend, last))


def _module(node: fx.Node) -> nn.Module | None:
    """The module that `node` calls, unless it has hooks, which could do anything."""
    if node.op != "call_module" or node.graph.owning_module is None:
        return None
    module = node.graph.owning_module.get_submodule(str(node.target))
    return None if module._forward_hooks or module._forward_pre_hooks else module


def _is_affine(node: fx.Node, source: fx.Node) -> bool:
    if node.target in (operator.add, operator.sub, operator.mul, operator.truediv):
        other = node.args[1]
        return node.args[0] is source and (not isinstance(other, fx.Node) or other.op == "get_attr")
    module = _module(node)
    return type(module) is nn.Conv2d or (type(module) is nn.BatchNorm2d and module.running_mean is not None)


def _pool_first(node: fx.Node) -> None:
    """A ReLU and a max pool commute, and after the pool the ReLU has less to do."""
    if type(_module(node)) is nn.MaxPool2d:
        relu = node.all_input_nodes[0]
        if type(_module(relu)) is nn.ReLU and len(relu.users) == 1:
            node.target, relu.target = relu.target, node.target


def _overwrite(node: fx.Node, spare: fx.Node) -> None:
    """A ReLU works in place on a tensor that was made for it alone. The graph's activations are its own."""
    if type(relu := _module(node)) is nn.ReLU:
        source = node.all_input_nodes[0]
        fresh = type(_module(source)) in (nn.Conv2d, nn.BatchNorm2d) or source.target is operator.add
        relu.inplace = fresh and source is not spare and len(source.users) == 1


def _section(traced: fx.GraphModule, start: fx.Node, stop: fx.Node) -> fx.GraphModule:
    needed, waiting = set(), [stop]
    for node in waiting:
        if node is not start and node not in needed:
            needed.add(node)
            waiting += node.all_input_nodes
    graph = fx.Graph()
    copies = {start: graph.placeholder("values")}
    for node in traced.graph.nodes:
        if node in needed:
            copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(copies[stop])
    return fx.GraphModule(traced, graph)

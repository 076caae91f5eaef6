"""A model's forward pass as one flat fx graph, in which nothing is changed in place."""

import operator
import weakref
from collections.abc import Callable
from copy import deepcopy
from typing import Any, cast

import torch
from torch import Tensor, fx, nn

from .activations import Redirected, is_activation, module_for
from .copies import twin

_IN_PLACE_OPERATORS = {operator.iadd: operator.add, operator.imul: operator.mul}


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Redirected) or super().is_leaf_module(module, name)

    def call_module(self, module: nn.Module, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if module not in (self.submodule_paths or {}):
            return forward(*args, **kwargs)  # Made inline, as in `nn.ReLU()(x)`.
        return super().call_module(module, forward, args, kwargs)


def flat_graph(net: nn.Module) -> fx.GraphModule:
    """Raises whatever the model's code raises when it is given symbols in place of tensors."""
    # Tracing leaves symbols and constants on the modules that it runs, so it runs a twin.
    scratch, tracer = twin(net), _Tracer()
    try:
        traced = graph_module(scratch, tracer.trace(scratch))
    finally:
        vars(tracer).clear()  # It is in a cycle, and holds the twin and so the weights.
    for node in list(traced.graph.nodes):
        if node.target is torch._assert:
            traced.graph.erase_node(node)
        elif node.op.startswith("call_"):
            if node.op == "call_module":
                traced.add_submodule(node.target, net.get_submodule(node.target))
            _make_pure(traced, node)
    traced.graph.eliminate_dead_code()
    traced.delete_all_unused_submodules()
    traced.recompile()
    traced.training = False
    return traced


def graph_module(root: nn.Module, graph: fx.Graph) -> fx.GraphModule:
    """An `fx.GraphModule` that lets go of its weights as soon as it is dropped.

    An ordinary one is in a cycle with its graph, and keeps them until Python's rare full collection.
    """
    module = fx.GraphModule(root, graph)
    graph.owning_module = cast(fx.GraphModule, weakref.proxy(module))
    return module


def section(traced: fx.GraphModule, start: fx.Node, stop: fx.Node) -> fx.GraphModule:
    """The part of `traced` that takes the values at `start` to those at `stop`, over the same modules."""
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
    return graph_module(traced, graph)


def _make_pure(traced: fx.GraphModule, node: fx.Node) -> None:
    """Make a call out-of-place, and an activation a call to its own module."""
    activation = None
    if node.op == "call_module":
        module = traced.get_submodule(str(node.target))
        module = module.hidden[0] if isinstance(module, Redirected) else module
        in_place = is_activation(module) and getattr(module, "inplace", False)
        if is_activation(module):
            activation = deepcopy(module)
            activation.inplace = False  # type: ignore[assignment]
    else:
        name = getattr(node.target, "__name__", str(node.target))
        in_place = node.target in _IN_PLACE_OPERATORS
        if len(node.all_input_nodes) == 1:
            activation = module_for(name, node.args, node.kwargs)
        if activation is not None:
            in_place = name.endswith("_") or node.kwargs.get("inplace", False)
        elif node.op == "call_method" and name.endswith("_") and hasattr(Tensor, name[:-1]):
            node.target, in_place = name[:-1], True
        elif in_place:
            node.target = _IN_PLACE_OPERATORS[node.target]  # type: ignore[index]
    if in_place:
        node.all_input_nodes[0].replace_all_uses_with(node, lambda user: user > node)
    if activation is not None:
        node.op, node.target = "call_module", f"activation_{node.name}"
        node.args, node.kwargs = (node.all_input_nodes[0],), {}
        traced.add_submodule(node.target, activation)

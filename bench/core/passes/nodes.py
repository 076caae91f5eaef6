"""What a node of a traced graph calls, and the shape of what it returns."""

from typing import Any

import torch
from torch import Tensor, fx, nn


def module_of(node: fx.Node) -> Any:
    """The module that `node` calls, if it calls one."""
    owner = node.graph.owning_module
    return owner.get_submodule(str(node.target)) if owner is not None and node.op == "call_module" else None


def operation(node: fx.Node) -> object:
    """A module's exact class, a function, or a method's name. A module with hooks could do anything: None."""
    if node.op == "call_module":
        module: nn.Module = module_of(node)
        return None if module._forward_hooks or module._forward_pre_hooks else type(module)
    return node.target if node.op in ("call_function", "call_method") else None


def shape_of(node: fx.Node) -> torch.Size:
    """The shape that `record_shapes` saw. It is empty for anything but a tensor."""
    return node.meta.get("shape", torch.Size())


def source_of(node: fx.Node) -> fx.Node:
    """The first node that `node` reads."""
    return node.all_input_nodes[0]


class _ShapeRecorder(fx.Interpreter):
    def run_node(self, node: fx.Node) -> Any:
        value = super().run_node(node)
        node.meta["shape"] = value.shape if isinstance(value, Tensor) else torch.Size()
        return value


def record_shapes(module: fx.GraphModule, images: Tensor) -> None:
    _ShapeRecorder(module).run(images.clone())


def variables(graph: fx.Graph) -> list[fx.Node]:
    """The nodes that depend on the images, in order. The rest are constants."""
    found: dict[fx.Node, None] = {}
    for node in graph.nodes:
        if node.op == "placeholder" or any(source in found for source in node.all_input_nodes):
            found[node] = None
    return list(found)

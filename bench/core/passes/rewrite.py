"""A traced model, rewritten to run faster without gradients. It shares the weights that it leaves alone."""

import operator
from copy import copy, deepcopy
from math import prod
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..tracing import graph_module
from .layers import Conv, Dense, Mean, PackedConv
from .nodes import module_of, operation, record_shapes, shape_of, source_of

_IDLE = {nn.Identity, nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.AlphaDropout}
_FLATTENING = {nn.Flatten, torch.flatten, torch.reshape, "flatten", "reshape", "view"}
_OVERWRITING = {nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.ELU, nn.SiLU, nn.Mish, nn.Hardswish, nn.Hardsigmoid}
_ALLOCATING = {Conv, PackedConv, Dense, nn.Linear, nn.BatchNorm2d, operator.add, torch.add}


def rewritten(traced: fx.GraphModule, images: Tensor) -> fx.GraphModule:
    """A faster equal of `traced` for images shaped like `images`, with every node's shape recorded."""
    module = graph_module(traced, deepcopy(traced.graph))
    record_shapes(module, images)
    for rule in (_drop_idle, _name_norm, _fuse_conv, _fuse_dense, _name_mean, _overwrite, _allow_any_layout):
        for node in module.graph.nodes:
            rule(node)
    module.graph.eliminate_dead_code()
    module.recompile()
    return module


def _replace(chain: list[fx.Node], layer: nn.Module) -> None:
    """Let one call of `layer` do the work of `chain`, in which each node alone reads the one before."""
    last, source = chain[-1], source_of(chain[0])
    name = f"fast_{last.name}"
    assert last.graph.owning_module is not None
    last.graph.owning_module.add_submodule(name, layer)
    last.op, last.target, last.args, last.kwargs = "call_module", name, (source,), {}
    for node in reversed(chain[:-1]):
        last.graph.erase_node(node)


def _only_reader(node: fx.Node, kind: type[nn.Module]) -> fx.Node | None:
    reader = next(iter(node.users), None)
    return reader if reader is not None and len(node.users) == 1 and operation(reader) is kind else None


def _drop_idle(node: fx.Node) -> None:
    # torchvision's stochastic depth is traced as one call.
    skips = getattr(operation(node), "__name__", "") in ("dropout", "stochastic_depth")
    if operation(node) in _IDLE or (skips and node.kwargs.get("training", node.args[-1]) is False):
        node.replace_all_uses_with(source_of(node))
        node.graph.erase_node(node)


def _name_norm(node: fx.Node) -> None:
    """timm's batch norm is traced as a function of constants."""
    if operation(node) is not F.batch_norm or len(shape_of(node)) != 4 or node.kwargs["training"]:
        return
    names = ("running_mean", "running_var", "weight", "bias")
    sources: dict[str, Any] = dict(zip(names, node.args[1:], strict=False)) | node.kwargs
    if all(isinstance(source := sources[name], fx.Node) and source.op == "get_attr" for name in names):
        norm = nn.BatchNorm2d(shape_of(node)[1], sources["eps"]).eval().requires_grad_(False)
        for name in names:
            getattr(norm, name).data = operator.attrgetter(sources[name].target)(node.graph.owning_module)
        _replace([node], norm)


def _fuse_conv(node: fx.Node) -> None:
    if operation(node) is not nn.Conv2d:
        return
    conv, chain = module_of(node), [node]
    if (norm := _only_reader(node, nn.BatchNorm2d)) and module_of(norm).running_mean is not None:
        conv = fuse_conv_bn_eval(conv, module_of(norm))
        chain.append(norm)
    if relu := _only_reader(chain[-1], nn.ReLU):
        chain.append(relu)
    shape = shape_of(source_of(node))
    packable = PackedConv.suits(conv) and len(shape) == 4
    _replace(chain, PackedConv(conv, bool(relu), shape) if packable else Conv(conv, bool(relu)))


def _fuse_dense(node: fx.Node) -> None:
    if operation(node) in _FLATTENING and (linear := _only_reader(node, nn.Linear)):
        before = shape_of(source_of(node))
        if len(before) == 4 and shape_of(node) == (before[0], prod(before[1:])):
            _replace([node, linear], Dense(module_of(linear), before[1]))


def _name_mean(node: fx.Node) -> None:
    if operation(node) in (nn.AdaptiveAvgPool2d, F.adaptive_avg_pool2d, torch.mean, "mean"):
        before, after = shape_of(source_of(node)), shape_of(node)
        if len(before) == 4 and after in (before[:2], (*before[:2], 1, 1)):
            _replace([node], Mean(shape_of(node)[1:]))


def _overwrite(node: fx.Node) -> None:
    """An activation works in place on a tensor that was made for it alone."""
    if operation(node) in _OVERWRITING:
        source = source_of(node)
        if operation(source) in _ALLOCATING and len(source.users) == 1:
            activation = copy(module_of(node))
            activation.inplace = True
            _replace([node], activation)


def _allow_any_layout(node: fx.Node) -> None:
    """`view` refuses channels-last features."""
    if operation(node) == "view":
        node.target = "reshape"

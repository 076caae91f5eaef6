"""Attention rollout."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bench.core import NotApplicable, explainer
from bench.core.logits import AsLogits
from bench.core.prepared import Prepared

from .layers import Grid, members, merged, token_grid, watching


@explainer(family="attention", batched=True, source="Abnar and Zuidema (2020), arXiv 2005.00928")
def attention_rollout(model: Prepared, images: Tensor, targets: Tensor) -> Tensor:
    """How much of each patch reaches a transformer's class token through attention. It ignores the target.

    The product over the blocks of (A + I) / 2, where A is the attention averaged over the heads and I stands
    for the residual connection. With no class token, the rows of all the patches are averaged.
    """
    parts = images.split(model.batch_size)
    model.passes += len(images)
    return torch.cat([merged([_rollout(net, part) for net in members(model)], part) for part in parts])


@torch.no_grad()
def _rollout(net: AsLogits, images: Tensor) -> Tensor:
    """[N, h, w]"""
    convolved: list[Grid] = []
    convolutions = [part for part in net.modules() if isinstance(part, nn.Conv2d)]
    with watching(convolutions, lambda _, out: convolved.append((out.shape[2], out.shape[3]))):  # noqa: SIM117
        with _Attention() as attention:
            net(images)
    if not attention.blocks:
        raise NotApplicable("the model has no attention")
    tokens = attention.blocks[0].shape[-1]
    grid = token_grid(tokens, convolved, images.shape)
    if grid is None or any(block.shape != (len(images), tokens, tokens) for block in attention.blocks):
        raise NotApplicable("the model's attention is not over one grid of patches in every block")
    patches = grid[0] * grid[1]
    flow = images.new_full((len(images), 1, tokens), 1 / tokens)
    if tokens > patches:
        flow = torch.eye(1, tokens, device=images.device).expand_as(flow)
    for block in reversed(attention.blocks):
        flow = (flow @ block.float() + flow) / 2
    return flow[:, 0, -patches:].unflatten(1, grid)


class _Attention(TorchFunctionMode):
    """Collects each block's attention [N, T, T], working it out where a fused kernel would not show it."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "multi_head_attention_forward":
            arguments = signature(func).bind(*args, **kwargs).arguments
            output, weights = func(**arguments | {"need_weights": True, "average_attn_weights": True})
            self.blocks.append(weights)
            return output, weights
        result = func(*args, **kwargs)
        if name == "scaled_dot_product_attention":
            self._add(_weights(*args, **kwargs))
        elif name == "softmax" and result.ndim in (3, 4) and result.shape[-1] == result.shape[-2] > 1:
            self._add(result)
        return result

    def _add(self, weights: Tensor) -> None:
        self.blocks.append(weights.mean(1) if weights.ndim == 4 else weights)


def _weights(query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Attending to an identity matrix returns the weights, whatever the mask and the scale."""
    identity = torch.eye(key.shape[-2], dtype=value.dtype, device=value.device)
    values = identity.expand(*value.shape[:-2], -1, -1)
    return nn.functional.scaled_dot_product_attention(query, key, values, *args, **kwargs)

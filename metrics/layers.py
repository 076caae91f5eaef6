"""A model's layers with weights, and altered copies of it."""

from collections.abc import Mapping
from copy import deepcopy
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn

from bench.core.noise import gaussian
from bench.core.prepared import Prepared

_BLOCK = 2**17
"""Random weights to a thread's task."""


def weighted_layers(model: nn.Module) -> list[nn.Module]:
    """The modules that hold parameters themselves, in the order in which the model lists them."""
    return [layer for layer in model.modules() if list(layer.parameters(recurse=False))]


def with_weights(model: Prepared, replaced: Mapping[nn.Parameter, Tensor]) -> Prepared:
    """A copy of `model` with some of its parameters replaced. It shares the memory of the others."""
    # `deepcopy` takes what its memo holds as already copied.
    memo = {id(weight): nn.Parameter(weight.detach(), requires_grad=False) for weight in model.parameters()}
    copy = deepcopy(model, memo)
    # The replacements do not go in the memo, because a scripted module ignores it.
    for weight, own in zip(model.parameters(), copy.parameters(), strict=True):
        own.data = replaced.get(weight, weight).detach()
    return copy


def random_weights(model: nn.Module, rng: np.random.Generator) -> list[Tensor]:
    """Gaussian stand-ins for `model.parameters()`.

    Each unit's weights are as large as they were, so that stored batch statistics still fit.
    """
    sizes = [weight.numel() for weight in model.parameters()]
    noise = gaussian(ceil(sum(sizes) / _BLOCK), [min(sum(sizes), _BLOCK)], rng).flatten()[: sum(sizes)]
    drawn = []
    for weight, draws in zip(model.parameters(), noise.split(sizes), strict=True):
        units = torch.atleast_2d(weight.flatten(1) if weight.ndim > 1 else weight[..., None])
        scales = units.norm(dim=1, keepdim=True) / units.shape[1] ** 0.5
        drawn.append(draws.view(units.shape).to(weight).mul_(scales).view(weight.shape))
    return drawn


def shifted(model: Prepared, shift: float) -> Prepared:
    """A copy of `model` that gives for images + `shift` what it gives for the images."""
    copy = with_weights(model, {})
    net, one = copy.net, model.probe().new_ones(1, 1, 1)
    net.mean, net.std = (shift * one, one) if net.mean is None else (net.mean + shift, net.std)
    return copy

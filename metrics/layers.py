"""A model's layers with weights, and altered copies of it."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from bench.core.prepared import Prepared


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
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    drawn = []
    for weight in model.parameters():
        units = torch.atleast_2d(weight.flatten(1) if weight.ndim > 1 else weight[..., None])
        scales = units.norm(dim=1, keepdim=True) / units.shape[1] ** 0.5
        drawn.append(torch.randn(units.shape, generator=generator).to(weight).mul_(scales).view(weight.shape))
    return drawn


def shifted(model: Prepared, shift: float) -> Prepared:
    """A copy of `model` that gives for images + `shift` what it gives for the images."""
    copy = with_weights(model, {})
    net, one = copy.net, model.probe().new_ones(1, 1, 1)
    net.mean, net.std = (shift * one, one) if net.mean is None else (net.mean + shift, net.std)
    return copy

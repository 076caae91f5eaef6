"""Copies of a model."""

from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


def detached_activations(module: nn.Module) -> dict[int, Any]:
    """A `deepcopy` memo for activations that a model has kept as attributes, which torch will not copy."""
    kept = (value for part in module.modules() for value in vars(part).values())
    return {id(t): t.detach().clone() for t in kept if isinstance(t, Tensor) and not t.is_leaf}


@torch.no_grad()  # A scripted module copies its weights with `clone`.
def private_copy(module: M) -> M:
    return deepcopy(module, detached_activations(module))


@torch.no_grad()
def twin(module: M) -> M:
    """A copy of the tree of modules that shares the weights, and so is cheap."""
    shared = {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())}
    return deepcopy(module, detached_activations(module) | shared)

"""Keeping one call's draws and side effects away from every other call."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and `random`, and afterwards put them back."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index or 0])
    before = [generator.get_state() for generator in generators], np.random.get_state(), random.getstate()
    for generator in generators:
        generator.manual_seed(seed)
    np.random.seed(divmod(seed, 2**32))
    random.seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, before[0], strict=True):
            generator.set_state(state)
        np.random.set_state(before[1])
        random.setstate(before[2])


@dataclass(frozen=True)
class Condition:
    """Enough of a model's state to tell whether a plug-in changed it."""

    function: list[object]
    """What decides its logits: weights, modes and the tree of modules."""
    fittings: list[object]
    """What a plug-in may leave behind without harm to its own result: hooks, flags and attributes."""

    @classmethod
    def of(cls, model: nn.Module) -> "Condition":
        modules = list(model.modules())
        tensors = list(chain(model.parameters(), model.buffers()))
        # Writing through `.data` leaves the version as it was, so the values are summed too.
        sums = torch.stack([_bits(tensor).sum() for tensor in tensors]).tolist() if tensors else []
        return cls(
            [sums, [module.training for module in modules], [type(module) for module in modules]],
            [
                [(tensor._version, tensor.data_ptr(), tensor.requires_grad) for tensor in tensors],
                [_attributes(module) for module in modules],
            ],
        )


def _bits(tensor: Tensor) -> Tensor:
    """As integers, whose sum is exact and sees NaN as a value like any other."""
    raw = tensor.detach().reshape(-1).view(torch.uint8)
    return raw.view(torch.int64) if len(raw) % 8 == 0 and raw.storage_offset() % 8 == 0 and len(raw) else raw


def _attributes(module: nn.Module) -> list[object]:
    return [
        (name, len(value) if isinstance(value, dict) else repr(value))
        for name, value in vars(module).items()
        if name not in ("passes", "batch_size")
        and ("_hooks" in name or name == "forward" or isinstance(value, bool | int | float | str))
    ]

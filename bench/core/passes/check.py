"""The self-check that the fast copy, and each shortcut through it, must pass before it is used.

It runs on fixed noise and never on a user's image, so its verdict does not depend on which image came first.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ..prepared import Prepared

TOLERANCE = 1e-4
"""Of the largest logit."""


def probe(shape: torch.Size, device: torch.device) -> Tensor:
    """[2, C, H, W]: one light and one dark image of noise."""
    noise = torch.rand(2, *shape, generator=torch.Generator().manual_seed(0)) / 2
    noise[0] += 0.5
    return noise.to(device)


@contextmanager
def exactly(model: Prepared) -> Iterator[Callable[[Tensor], Tensor]]:
    """Sets `model` to float32 for a while, and gives plain passes through it."""
    precision, model.precision = model.precision, "fp32"
    try:
        yield lambda images: torch.cat([model(batch) for batch in images.split(model.batch_size)])
    finally:
        model.precision = precision

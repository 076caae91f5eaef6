"""What the metrics of robustness have in common: altered copies of the image, and their maps.

Those that add noise name the stream `nearby`, so with equal options they explain the same copies, once.
"""

import numpy as np
from torch import Tensor

from bench.core import Undefined
from bench.core.needs import Explain, Shared

from .reading import on_host, read


def noisy_copies(
    images: Tensor, samples: int, radius: float, rng: np.random.Generator, shared: Shared
) -> Tensor:
    """[samples, C, H, W]: noisy copies of the image, still in 0..1."""

    def draw() -> Tensor:
        noise = 2 * rng.random((samples, *images.shape[1:]), dtype=np.float32) - 1
        return (images + radius * images.new_tensor(noise)).clamp(0, 1)

    return shared(("nearby", samples, radius), draw)


def before_and_after(
    maps: Tensor, copies: Tensor, targets: Tensor, explain: Explain
) -> tuple[np.ndarray, np.ndarray]:
    """The image's map [1, H, W], and those of its `copies` [M, H, W]."""
    return on_host(read(maps))[None], on_host(explain(copies, targets.expand(len(copies))).maps)


def steepest(changes: np.ndarray, causes: np.ndarray) -> list[float]:
    """The largest of the copies' `changes` in the map over their `causes`."""
    if not causes.any():
        raise Undefined("no altered copy changes what the map's change is divided by")
    return [float((changes[causes > 0] / causes[causes > 0]).max())]

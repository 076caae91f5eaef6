"""Gaussian noise in bulk."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor


def gaussian(count: int, shape: Sequence[int], rng: np.random.Generator) -> Tensor:
    """Standard normal float32 [count, *shape]. It is drawn on the CPU, so that every device gets the same.

    Each row has its own seed. So threads can share the work, and two calls give what one longer call would.
    """

    def fill(row: Tensor, seed: int) -> None:
        row.normal_(generator=torch.Generator().manual_seed(seed))

    noise = torch.empty(count, *shape, dtype=torch.float32, device="cpu")
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(fill, noise, rng.integers(2**63, size=count).tolist()))
    return noise

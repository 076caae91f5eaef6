"""How metrics read a map: its values, its scale, and the order that it puts pixels in."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from bench.core import Explanation, Undefined
from bench.core.patches import patches, sums

Order = Literal["signed", "absolute"]
_ALL_ZERO = "the map is all zero"


def read(maps: Tensor, order: Order = "signed") -> Tensor:
    """The one map of `maps` [1, H, W], as [H, W]. An all-zero map explains nothing, so it has no score."""
    if not maps.any():
        raise Undefined(_ALL_ZERO)
    return maps[0].abs() if order == "absolute" else maps[0]


def flat(maps: Tensor, order: Order = "signed") -> np.ndarray:
    """`read`, as float32 [H × W] on the host, where a formula over one map costs least."""
    values = maps.numpy(force=True).ravel()
    if not values.any():
        raise Undefined(_ALL_ZERO)
    return np.abs(values) if order == "absolute" else values


def share_inside(weights: np.ndarray, inside: np.ndarray) -> float:
    """How much of the sum of `weights`, of which none is negative, lies where `inside` is true."""
    return float((weights * inside).sum(dtype=np.float64) / weights.sum(dtype=np.float64))


def by_patch(explanation: Explanation, grid: int, order: Order) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's patch [H, W], of `grid` x `grid`, and each patch's attribution."""
    labels = patches(explanation.maps.shape, grid)
    return labels, sums(on_host(read(explanation.additive(), order)), labels)


def on_host(values: Tensor) -> np.ndarray:
    """As float64, in which sums and squares of float32 values neither overflow nor vanish."""
    return values.detach().cpu().numpy().astype(np.float64)


def peak_scaled(values: np.ndarray) -> np.ndarray:
    """Each map of [..., H, W] over its own largest magnitude. An all-zero map stays so."""
    peaks = np.abs(values).max((-2, -1), keepdims=True)
    return values / np.where(peaks > 0, peaks, 1)


def places(values: Tensor, rng: np.random.Generator) -> Tensor:
    """Each value's place, from 0 for the largest, in the shape of `values`. `rng` orders the ties."""
    shuffled = torch.from_numpy(rng.permutation(values.numel())).to(values.device)
    largest_first = shuffled[values.flatten()[shuffled].argsort(descending=True, stable=True)]
    result = torch.empty_like(shuffled)
    result[largest_first] = torch.arange(len(result), device=values.device)
    return result.view(values.shape)


def norms(values: np.ndarray) -> np.ndarray:
    """The Euclidean norm of each of `values` [M, ...]."""
    return np.linalg.norm(values.reshape(len(values), -1), axis=1)

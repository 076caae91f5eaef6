"""How concentrated a map is. These describe a map, and say nothing of whether it is true."""

import numpy as np
from torch import Tensor, nn

from bench.core import Share, metric

from .reading import flat

_TINY = np.finfo(np.float64).tiny
"""Lost beside any share but 0, whose logarithm it keeps finite."""


@metric(
    higher_is_better=True,
    family="complexity",
    source="Chalasani et al. (2020), Concise explanations of neural networks using adversarial training",
    quantus="Sparseness",
    bounds=(0, 1),
    caveat="Describes a map and cannot recommend it: cubing a map makes it sparser and no truer.",
)
def sparseness(model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor) -> list[float]:
    """The Gini index of the map's magnitudes: 0 if all pixels are equal, near 1 if one pixel has it all."""
    rising = np.sort(flat(maps, "absolute")).astype(np.float64)
    total, count = rising.sum(), len(rising)
    rising *= np.arange(1.0 - count, count, 2)
    return [max(0.0, float(rising.sum() / total / count))]


@metric(
    higher_is_better=False,
    family="complexity",
    source="Bhatt et al. (2020), Evaluating and aggregating feature-based model explanations",
    quantus="Complexity",
    bounds=(0, None),
    caveat="Describes a map and cannot recommend it: cubing a map makes it simpler and no truer.",
)
def complexity(model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor) -> list[float]:
    """The entropy, in nats, of each pixel's share of the map's magnitude."""
    shares = flat(maps, "absolute").astype(np.float64)
    shares /= shares.sum()
    shares *= np.log(shares + _TINY)
    return [max(0.0, -float(shares.sum()))]


@metric(
    higher_is_better=False,
    family="complexity",
    source="Nguyen and Rodríguez Martínez (2020), On quantitative aspects of model interpretability",
    quantus="EffectiveComplexity",
    bounds=(0, None),
    caveat="Describes a map and cannot recommend it.",
)
def effective_complexity(
    model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor, *, threshold: Share = 1e-5
) -> list[float]:
    """The number of pixels whose magnitude is above `threshold` times the map's largest."""
    magnitudes = flat(maps, "absolute").astype(np.float64)
    return [float(np.count_nonzero(magnitudes > threshold * magnitudes.max()))]

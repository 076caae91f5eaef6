"""Whether explaining one image twice gives one answer."""

import numpy as np
from torch import Tensor, nn

from bench.core import Undefined, metric
from bench.core.correlation import spearman
from bench.core.needs import Explain

from .reading import on_host

TOLERANCE = 1e-5


@metric(
    higher_is_better=True,
    family="robustness",
    needs=("explain",),
    binary=True,
    bounds=(0, 100),
    source="Saarela and Georgieva (2022), doi 10.3390/app12199545",
    caveat="Any method that draws no random numbers scores 100, as does a map that ignores the model.",
)
def stability(
    model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor, *, explain: Explain
) -> list[float]:
    """100 if explaining the image twice, with different seeds, gives the same map, and 0 if not.

    "The same" allows 1e-5 of the largest magnitude in the two maps. Two all-zero maps are undefined.
    """
    first, second = _twice(explain, images, targets)
    largest = max(np.abs(first).max(), np.abs(second).max())
    if largest == 0:
        raise Undefined("the map is all zero")
    return [100.0 if np.abs(first - second).max() <= TOLERANCE * largest else 0.0]


@metric(
    higher_is_better=True,
    family="robustness",
    needs=("explain",),
    bounds=(-1, 1),
    source="Saarela and Georgieva (2022), doi 10.3390/app12199545, graded by rank correlation",
    caveat="Any method that draws no random numbers scores 1, as does a map that ignores the model.",
)
def stability_rank(
    model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor, *, explain: Explain
) -> list[float]:
    """The Spearman correlation between the maps from explaining the image twice, with different seeds."""
    return [spearman(*_twice(explain, images, targets))]


def _twice(explain: Explain, images: Tensor, targets: Tensor) -> list[np.ndarray]:
    # The scored map may come from a batch or an earlier run, so it is not one of the two.
    return [on_host(explain(images, targets, repeat=repeat).maps) for repeat in (0, 1)]

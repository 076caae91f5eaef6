"""Removing or restoring pixels in the map's order, and watching the target's output."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Fill, Output, Score, Undefined, metric
from bench.core.needs import Shared
from bench.core.passes import Passes

from .reading import places, read
from .removing import Removal, area_score, shares


def _counts(steps: int, device: torch.device) -> Tensor:
    """1 to `steps`, as [steps, 1, 1]."""
    return torch.arange(1, steps + 1, device=device)[:, None, None]


@metric(
    higher_is_better=False,
    family="faithfulness",
    source="Bach et al. (2015), On pixel-wise explanations for non-linear classifier decisions",
    quantus="PixelFlipping",
    needs=("passes", "shared", "rng"),
    reduction="the area under the curve",
    caveat="Scattered holes upset a model whatever they hide, so noisy maps gain: compare with `random`.",
)
def deletion(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    steps: Count = 50,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "probability",
) -> list[Score]:
    """The area under the target's output as pixels are removed, the map's highest first."""
    share, counts = shares(read(maps, order), steps, rng), _counts(steps, maps.device)
    removal = Removal(images, targets, passes, shared, fill, output)
    between = removal.without_pixels(steps - 1, lambda rows: share < counts[rows])
    return area_score(np.r_[removal.intact, between, removal.emptied])


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Petsiuk et al. (2018), RISE",
    needs=("passes", "shared", "rng"),
    reduction="the area under the curve",
)
def insertion(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    steps: Count = 50,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "probability",
) -> list[Score]:
    """The area under the target's output as pixels are restored to the fill, the map's highest first."""
    share, counts = shares(read(maps, order), steps, rng), _counts(steps, maps.device)
    removal = Removal(images, targets, passes, shared, fill, output)
    between = removal.without_pixels(steps - 1, lambda rows: share >= counts[rows])
    return area_score(np.r_[removal.emptied, between, removal.intact])


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Arya et al. (2019), One explanation does not fit all",
    quantus="Monotonicity",
    needs=("passes", "shared", "rng"),
    bounds=(0, 1),
    reduction="the share of the curve's steps that rise",
)
def monotonicity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    steps: Count = 20,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "logit",
) -> list[Score]:
    """The share of steps at which the target's output rises, as the pixels that the map counts in its
    favour are restored to the fill, the weakest first."""
    values = read(maps, order)
    positive = int((values > 0).sum())
    if not positive:
        raise Undefined("the map has no positive attribution")
    steps = min(steps, positive)
    # Counted from the weakest positive pixel, so the pixels that are not positive fall below 0.
    share = (positive - 1 - places(values, rng)) * steps // positive
    counts = _counts(steps, maps.device)
    removal = Removal(images, targets, passes, shared, fill, output)
    restored = removal.without_pixels(steps, lambda rows: (share < 0) | (share >= counts[rows]))
    curve = np.r_[removal.emptied, restored]
    return [Score(float((np.diff(curve) > 0).mean()), curve=curve.tolist())]

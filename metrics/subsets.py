"""Whether the attribution of a random subset of patches predicts what removing it does to the output."""

from typing import Literal

import numpy as np
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, Share, Undefined, metric
from bench.core.correlation import pearson
from bench.core.needs import Shared
from bench.core.passes import Passes

from .reading import by_patch
from .removing import Removal, varied


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Bhatt et al. (2020), Evaluating and aggregating feature-based model explanations",
    quantus="FaithfulnessCorrelation",
    needs=("passes", "shared", "rng", "explanation"),
    bounds=(-1, 1),
)
def faithfulness_correlation(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    explanation: Explanation,
    subsets: Count = 100,
    share: Share = 0.1,
    grid: Count = 10,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "logit",
) -> list[float]:
    """Over random subsets of patches, the correlation between a subset's attribution and the drop in the
    target's output when it is removed.

    Each subset holds `share` of the `grid` x `grid` patches, and at least one. A grid as fine as the image
    makes them single pixels.
    """
    labels, worth = by_patch(explanation, grid, order)
    removal = Removal(images, targets, passes, shared, fill, output)
    trial = shared(
        ("faithfulness_correlation", subsets, share, grid, fill, output),
        lambda: _subsets(removal, labels, subsets, share, rng),
    )
    return [_subset_correlation(worth, *trial)]


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Ancona et al. (2018), Towards better understanding of gradient-based attribution methods",
    quantus="SensitivityN",
    needs=("passes", "shared", "rng", "explanation"),
    bounds=(-1, 1),
    reduction="the mean over the subsets' sizes",
)
def sensitivity_n(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    explanation: Explanation,
    sizes: Count = 4,
    subsets: Count = 50,
    grid: Count = 10,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "logit",
) -> list[float]:
    """`faithfulness_correlation`, averaged over subsets of several sizes, from 1% to 80% of the patches."""
    labels, worth = by_patch(explanation, grid, order)
    removal = Removal(images, targets, passes, shared, fill, output)
    trials = shared(
        ("sensitivity_n", sizes, subsets, grid, fill, output),
        lambda: [_subsets(removal, labels, subsets, share, rng) for share in np.geomspace(0.01, 0.8, sizes)],
    )
    return [float(np.mean([_subset_correlation(worth, *trial) for trial in trials]))]


def _subsets(
    removal: Removal, labels: np.ndarray, count: int, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random subsets of the patches, as [count, patches] bool, and the drop that removing each causes."""
    chosen = np.zeros((count, labels.max() + 1), dtype=bool)
    for subset in chosen:
        subset[rng.choice(len(subset), max(1, round(share * len(subset))), replace=False)] = True
    return chosen, removal.intact - removal.without_parts(labels, chosen)


def _subset_correlation(worth: np.ndarray, chosen: np.ndarray, drops: np.ndarray) -> float:
    attributions = chosen @ worth
    if np.ptp(attributions) == 0:
        raise Undefined("the map gives every subset the same attribution")
    return pearson(attributions, varied(drops))

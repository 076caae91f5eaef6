"""Whether the attribution of a set of pixels predicts what removing that set does to the target's output."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, Share, Undefined, metric
from bench.core.correlation import pearson, spearman
from bench.core.needs import Shared
from bench.core.passes import Passes

from .patches import patches, sums
from .reading import on_host, read
from .removing import Removal, shares

_NO_EFFECT = "the target's output is the same whichever pixels are removed"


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
    labels = patches(maps.shape, grid)
    worth = sums(on_host(read(explanation.additive(), order)), labels)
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
    labels = patches(maps.shape, grid)
    worth = sums(on_host(read(explanation.additive(), order)), labels)
    removal = Removal(images, targets, passes, shared, fill, output)
    trials = shared(
        ("sensitivity_n", sizes, subsets, grid, fill, output),
        lambda: [_subsets(removal, labels, subsets, share, rng) for share in np.geomspace(0.01, 0.8, sizes)],
    )
    return [float(np.mean([_subset_correlation(worth, *trial) for trial in trials]))]


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Alvarez-Melis and Jaakkola (2018), Towards robust interpretability with self-explaining networks",
    quantus="FaithfulnessEstimate",
    needs=("passes", "shared", "rng", "explanation"),
    bounds=(-1, 1),
)
def faithfulness_estimate(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    explanation: Explanation,
    steps: Count = 50,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "logit",
) -> list[float]:
    """With the pixels sorted by the map into `steps` equal bands, the correlation between a band's
    attribution and the drop in the target's output when it alone is removed."""
    bands, attributions = _bands(read(explanation.additive(), order), steps, rng)
    each = torch.arange(len(attributions), device=maps.device)[:, None, None]
    removal = Removal(images, targets, passes, shared, fill, output)
    outputs = removal.without_pixels(len(each), lambda rows: bands == each[rows])
    return [pearson(attributions, _varied(removal.intact - outputs))]


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Nguyen and Rodríguez Martínez (2020), On quantitative aspects of model interpretability",
    quantus="MonotonicityCorrelation",
    needs=("passes", "shared", "rng", "explanation"),
    bounds=(-1, 1),
)
def monotonicity_correlation(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    explanation: Explanation,
    steps: Count = 20,
    samples: Count = 5,
    output: Output = "logit",
) -> list[float]:
    """With the pixels sorted by the map's magnitude into `steps` equal bands, the rank correlation between
    a band's magnitude and how uncertain the target's output is without it.

    The uncertainty is the output's mean squared change when the band is painted in each of `samples` evenly
    spread greys.
    """
    bands, magnitudes = _bands(read(explanation.additive(), "absolute"), steps, rng)
    greys = (torch.arange(samples, device=maps.device) + 0.5) / samples
    each = torch.arange(len(magnitudes) * samples, device=maps.device)[:, None, None, None]
    logits = passes.built(
        len(each),
        lambda rows: torch.where(bands == each[rows] // samples, greys[each[rows] % samples], images),
    )
    removal = Removal(images, targets, passes, shared, "black", output)
    changes = (removal.watched(logits) - removal.intact).reshape(-1, samples)
    return [spearman(magnitudes, _varied((changes**2).mean(1)))]


@metric(
    higher_is_better=False,
    family="faithfulness",
    source="Yeh et al. (2019), On the (in)fidelity and sensitivity of explanations",
    quantus="Infidelity",
    needs=("passes", "shared", "rng", "explanation"),
    bounds=(0, 1),
)
def infidelity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    explanation: Explanation,
    samples: Count = 100,
    side: Share = 0.2,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "logit",
) -> list[float]:
    """How badly the attribution in a random box predicts the drop in the target's output when the box is
    removed: 0 is exact, and 1 is no better than predicting no drop.

    min over β ≥ 0 of Σ (β attribution − drop)² / Σ drop², so the map's units do not count. A box spans
    `side` of the image's height and width.
    """
    values = on_host(read(explanation.additive(), order))
    removal = Removal(images, targets, passes, shared, fill, output)
    boxes, drops = shared(
        ("infidelity", samples, side, fill, output), lambda: _boxes(removal, samples, side, rng)
    )
    if not drops.any():
        raise Undefined(_NO_EFFECT)
    attributions = np.array([values[top:bottom, left:right].sum() for top, left, bottom, right in boxes])
    agreement = attributions @ drops
    scale = agreement / (attributions @ attributions) if agreement > 0 else 0
    return [float(((scale * attributions - drops) ** 2).sum() / (drops**2).sum())]


def _varied(effects: np.ndarray) -> np.ndarray:
    if np.ptp(effects) == 0:
        raise Undefined(_NO_EFFECT)
    return effects


def _bands(values: Tensor, steps: int, rng: np.random.Generator) -> tuple[Tensor, np.ndarray]:
    """Each pixel's band [H, W], and each band's attribution."""
    if values.min() == values.max():
        raise Undefined("the map is constant")
    bands = shares(values, min(steps, values.numel()), rng)
    return bands, sums(on_host(values), bands.cpu().numpy())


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
    return pearson(attributions, _varied(drops))


def _boxes(
    removal: Removal, count: int, side: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random boxes [count, 4], and the drop that removing each causes."""
    image = removal.images[0]
    shape = np.array(image.shape[1:])
    size = np.maximum(1, np.round(side * shape)).astype(np.int64)
    corners = rng.integers(0, shape - size, (count, 2), endpoint=True)
    boxes = np.hstack([corners, corners + size])
    logits = removal.passes.windows(image, torch.from_numpy(boxes).to(image.device), removal.filler)
    return boxes, removal.intact - removal.watched(logits)

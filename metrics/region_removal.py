"""Removing whole superpixels or patches in the map's order."""

from typing import Literal

import numpy as np
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, Score, Undefined, metric
from bench.core.needs import Shared
from bench.core.passes import Passes
from bench.core.patches import means

from .reading import by_patch, on_host, read
from .removing import Removal, area, area_score


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Rieger and Hansen (2020), IROF: a low resource evaluation metric for explanation methods",
    quantus="IROF",
    needs=("passes", "shared", "rng", "segments"),
    reduction="the area over the curve, as a share of its first point",
    caveat="It removes the superpixels that LIME and its relatives explain with, which favours them.",
)
def irof(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    segments: Tensor,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "probability",
) -> list[Score]:
    """The share of the target's output that is lost, on average, as superpixels are removed one by one,
    those where the map's mean is highest first."""
    values = on_host(read(maps, order))
    labels = segments[0].unique(return_inverse=True)[1].cpu().numpy()
    worth = means(values, labels)
    if len(worth) == 1:
        raise Undefined("the image is one superpixel, so there is no order to test")
    curve = Removal(images, targets, passes, shared, fill, output).curve(labels, worth, rng, len(worth))
    if curve[0] == 0:
        raise Undefined("the target's output is 0, so no share of it can be lost")
    return [Score((curve[0] - area(curve)) / abs(curve[0]), curve=curve.tolist())]


@metric(
    higher_is_better=True,
    family="faithfulness",
    source="Samek et al. (2017), Evaluating the visualization of what a deep neural network has learned",
    quantus="RegionPerturbation",
    needs=("passes", "shared", "rng", "explanation"),
    reduction="the mean drop along the curve",
)
def region_perturbation(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    explanation: Explanation,
    grid: Count = 10,
    steps: Count = 20,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "probability",
) -> list[Score]:
    """The mean drop in the target's output as the `steps` patches with the most attribution, of `grid` x
    `grid`, are removed one by one."""
    labels, worth = by_patch(explanation, grid, order)
    removal = Removal(images, targets, passes, shared, fill, output)
    curve = removal.curve(labels, worth, rng, min(steps, len(worth)))
    return [Score((curve[0] - curve).mean(), curve=curve.tolist())]


@metric(
    higher_is_better=False,
    family="faithfulness",
    source="Montavon et al. (2018), Methods for interpreting and understanding deep neural networks",
    quantus="Selectivity",
    needs=("passes", "shared", "rng", "explanation"),
    reduction="the area under the curve",
)
def selectivity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    explanation: Explanation,
    grid: Count = 10,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "probability",
) -> list[Score]:
    """The area under the target's output as all `grid` x `grid` patches are removed one by one, those with
    the most attribution first."""
    labels, worth = by_patch(explanation, grid, order)
    removal = Removal(images, targets, passes, shared, fill, output)
    return area_score(removal.curve(labels, worth, rng, len(worth)))

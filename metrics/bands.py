"""Whether the pixels that a map ranks higher matter more, when each band of ranks is removed alone."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, Undefined, metric
from bench.core.correlation import pearson, spearman
from bench.core.needs import Shared
from bench.core.passes import Passes
from bench.core.patches import sums

from .reading import on_host, read
from .removing import Removal, shares, varied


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
    return [pearson(attributions, varied(removal.intact - outputs))]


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
    return [spearman(magnitudes, varied((changes**2).mean(1)))]


def _bands(values: Tensor, steps: int, rng: np.random.Generator) -> tuple[Tensor, np.ndarray]:
    """Each pixel's band [H, W], and each band's attribution."""
    if values.min() == values.max():
        raise Undefined("the map is constant")
    bands = shares(values, min(steps, values.numel()), rng)
    return bands, sums(on_host(values), bands.cpu().numpy())

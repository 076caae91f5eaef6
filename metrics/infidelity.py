"""Infidelity: the error of a map as a predictor of what removing a box does to the output."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, Share, Undefined, metric
from bench.core.needs import Shared
from bench.core.passes import Passes

from .reading import on_host, read
from .removing import NO_EFFECT, Removal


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
        raise Undefined(NO_EFFECT)
    attributions = np.array([values[top:bottom, left:right].sum() for top, left, bottom, right in boxes])
    agreement = attributions @ drops
    scale = agreement / (attributions @ attributions) if agreement > 0 else 0
    return [float(((scale * attributions - drops) ** 2).sum() / (drops**2).sum())]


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

"""Integrated gradients."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from bench.core import Count, Explanation, Output, explainer
from bench.core.prepared import Prepared
from bench.core.removal import outputs_of

from .gradients import batches, chosen, gradient


@explainer(
    family="gradient",
    batched=True,
    gradients=True,
    complete=True,
    source="Sundararajan et al. (2017), arXiv 1703.01365; captum.attr.IntegratedGradients",
)
def integrated_gradients(
    model: Prepared, images: Tensor, targets: Tensor, *, steps: Count = 50, output: Output = "logit"
) -> Explanation:
    """Each pixel's value times its mean gradient along the straight path from a black image.

    The mean is a Gauss-Legendre sum of `steps` points. The map should add up to f(image) − f(black).
    """
    shares, weights = images.new_tensor(_quadrature(steps)).view(2, -1, 1, 1, 1)

    def forward(points: Tensor) -> Tensor:
        return outputs_of(model.run(points), output)

    means = torch.zeros_like(images)
    for image, target, mean in zip(images, targets, means, strict=True):
        for share, weight in batches(model, shares, weights):
            mean += (weight * gradient(forward, share * image, target)).sum(0)
    with torch.no_grad():
        ends = torch.cat([forward(batch) for batch in images.split(model.batch_size)])
        total = chosen(ends - forward(torch.zeros_like(images[:1])), targets)
    return Explanation(images * means, total=total)


@cache
def _quadrature(steps: int) -> np.ndarray:
    """[2, steps]: the points in 0..1, and their weights."""
    points, weights = np.polynomial.legendre.leggauss(steps)
    return np.stack([points + 1, weights]) / 2

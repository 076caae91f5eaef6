"""Integrated gradients."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from bench.core import Count, Explanation, Output, explainer
from bench.core.prepared import Prepared
from bench.core.removal import outputs_of

from .gradients import chosen
from .stages import Stages, stages_of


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
    stages, counted = stages_of(model), model.passes
    nodes = images.new_tensor(_quadrature(steps))
    together = max(1, model.batch_size // steps)
    batches = zip(images.split(together), targets.split(together), strict=True)
    parts = [_along_path(model, stages, *batch, nodes, output) for batch in batches]
    model.passes = counted + len(images) * (steps + 2)
    maps, totals = map(torch.cat, zip(*parts, strict=True))
    return Explanation(maps, total=totals)


def _along_path(
    model: Prepared, stages: Stages, images: Tensor, targets: Tensor, nodes: Tensor, output: Output
) -> tuple[Tensor, Tensor]:
    """The maps, and f(image) − f(black). The stem is affine, so it is run at the path's two ends only."""

    def values(points: Tensor) -> Tensor:
        """[K, N]: the output for each image's target, at K points of its path, which come as K × N rows."""
        outputs = outputs_of(stages.body(points), output)
        return chosen(outputs, targets.repeat(len(points) // len(images))).view(-1, len(images))

    pixels = images.detach().requires_grad_()
    stemmed = stages.stem(model.laid_out(pixels))
    end, start = stemmed.detach(), stages.stem(model.laid_out(torch.zeros_like(images)))
    mean = torch.zeros_like(end)
    for shares, weights in nodes.split(max(1, model.batch_size // len(images)), dim=1):
        points = torch.lerp(start, end, shares.view(-1, 1, 1, 1, 1).to(end.dtype)).flatten(0, 1)
        points = model.laid_out(points).requires_grad_()
        (slopes,) = torch.autograd.grad((weights @ values(points)).sum(), points)
        slopes = slopes.unflatten(0, (-1, len(images)))
        # On a CPU, `sum` over channels-last tensors is several times slower than adding them up.
        for slope in slopes if slopes.is_cpu else slopes.sum(0, keepdim=True):
            mean += slope
    with torch.no_grad():
        before, after = values(torch.cat([start, end]))
    return images * torch.autograd.grad(stemmed, pixels, mean)[0], after - before


@cache
def _quadrature(steps: int) -> np.ndarray:
    """[2, steps]: the points in 0..1, and their weights."""
    points, weights = np.polynomial.legendre.leggauss(steps)
    return np.stack([points + 1, weights]) / 2

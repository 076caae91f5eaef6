"""RISE: random smooth masks, weighted by the model's answer."""

from math import ceil

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from bench.core import Count, Fill, Output, Share, explainer
from bench.core.passes import Passes
from bench.core.removal import fill_for, host_outputs


@explainer(family="perturbation", needs=("rng", "passes"), source="Petsiuk et al. (2018), arXiv 1806.07421")
def rise(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    *,
    rng: np.random.Generator,
    passes: Passes,
    samples: Count = 1000,
    grid: Count = 7,
    keep: Share = 0.5,
    fill: Fill = "black",
    output: Output = "probability",
) -> Tensor:
    """The model's mean output over random smooth masks, each weighted by how much of the pixel it shows.

    A mask is a `grid` x `grid` table that keeps each cell with probability `keep`, enlarged bilinearly and
    shifted at random. The paper divides Σ output · mask by the expected Σ mask. This divides by the actual
    one, which has the same limit and leaves out the noise of uneven coverage.
    """
    image, hidden = images[0], fill_for(images[0], fill)
    cells = image.new_tensor(rng.random((samples, grid, grid)) < keep)
    rows, columns = (_enlargers(side, grid, samples, rng).to(image.device) for side in image.shape[1:])
    # Mask m is left[m] @ columns[m].T, so no more than a batch of masks ever exists.
    left = rows @ cells

    def masked(batch: slice) -> Tensor:
        return torch.lerp(hidden, image, (left[batch] @ columns[batch].mT)[:, None])

    def total(weights: np.ndarray) -> Tensor:
        return torch.einsum("mhg,mwg->hw", left * image.new_tensor(weights)[:, None, None], columns)

    values = host_outputs(passes.built(samples, masked), output)[:, int(targets[0])]
    shown = total(np.ones(samples)).clamp_min(torch.finfo(image.dtype).tiny)
    return (float(values.mean()) + total(values - values.mean()) / shown)[None]


def _enlargers(side: int, grid: int, samples: int, rng: np.random.Generator) -> Tensor:
    """[samples, side, grid] matrices that enlarge `grid` cells to one cell more than `side`, and crop."""
    cell = ceil(side / grid)
    enlarged = interpolate(torch.eye(grid)[None], (grid + 1) * cell, mode="linear")[0].T
    return enlarged[torch.as_tensor(rng.integers(cell, size=(samples, 1)) + np.arange(side))]

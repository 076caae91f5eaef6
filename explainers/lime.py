"""LIME for images, with the `lime` package's sampling, kernel and fit."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Explanation, Output, explainer
from bench.core.passes import Passes
from bench.core.removal import fill_for, segment_means

from .game import Game

KERNEL_WIDTH = 0.25
RIDGE_PENALTY = 1.0


@explainer(
    family="perturbation",
    needs=("rng", "passes", "segments"),
    source="Ribeiro et al. (2016), arXiv 1602.04938; the lime package",
)
def lime(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    *,
    rng: np.random.Generator,
    passes: Passes,
    segments: Tensor,
    samples: Count = 1000,
    fill: Literal["segment_mean", "black", "mean", "blur"] = "segment_mean",
    output: Output = "probability",
) -> Explanation:
    """Hides random sets of superpixels, and fits a linear surrogate to what the model then predicts.

    The first sample is the image, and each other keeps a superpixel with probability 1/2. A ridge regression
    for every class weighs a sample by its cosine distance d from the image: exp(−d² / (2 · 0.25²)). The map
    paints each superpixel with its weight for the target.
    """
    image = images[0]
    hidden = _own_means(image, segments[0]) if fill == "segment_mean" else fill_for(image, fill)
    game = Game(passes, image, segments[0], hidden, output)
    keep = rng.integers(0, 2, (samples, game.players))
    keep[0] = 1
    weights, at_image = _fit(keep, game.values(keep))
    return game.explanation(weights[:, int(targets[0])], surrogate=at_image)


def _own_means(image: Tensor, segments: Tensor) -> Tensor:
    """Each superpixel's mean colour; but the image's, if all are flat, so that hiding changes something."""
    means = segment_means(image, segments)
    return fill_for(image, "mean") if torch.equal(means, image) else means


def _fit(keep: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The surrogates' weights [S, classes] and their predictions [classes] at the image."""
    distance = 1 - np.sqrt(keep.mean(1))
    closeness = np.exp(-((distance / KERNEL_WIDTH) ** 2) / 2)
    share = closeness / closeness.sum()
    # Measured from the image's own values, outputs that never move give weights of exactly 0.
    changes = values - values[0]
    x = keep - share @ keep
    weighted = x.T * closeness
    weights = np.linalg.solve(weighted @ x + RIDGE_PENALTY * np.eye(x.shape[1]), weighted @ changes)
    return weights, values[0] + share @ changes + x[0] @ weights

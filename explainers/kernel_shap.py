"""Kernel SHAP over superpixels, with the `shap` package's sampling and fit."""

from itertools import combinations
from math import comb

import numpy as np
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, explainer
from bench.core.passes import Passes
from bench.core.removal import fill_for

from .game import Game

DRAWS_PER_SAMPLE = 4
"""A repeated coalition adds weight and costs no pass. As in `shap`, this bounds the draws for each sample."""


@explainer(
    family="perturbation",
    needs=("rng", "passes", "segments"),
    complete=True,
    source="Lundberg and Lee (2017), arXiv 1705.07874; shap.KernelExplainer",
)
def kernel_shap(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    *,
    rng: np.random.Generator,
    passes: Passes,
    segments: Tensor,
    samples: Count = 1000,
    fill: Fill = "mean",
    output: Output = "logit",
) -> Explanation:
    """Estimates each superpixel's Shapley value by a weighted regression on sets of hidden superpixels.

    The weights add up to the output at the image less the output at the fill. They are exact where `samples`
    covers every coalition. This is `KernelExplainer` with `l1_reg=False`: its default would set all but ten
    weights to zero. The fit is forced through the model's output at the image, so it offers `fidelity` no
    surrogate to measure there.
    """
    game = Game(passes, images[0], segments[0], fill_for(images[0], fill), output)
    keep, kernel = coalitions(game.players, samples, rng)
    values = game.values(np.vstack([np.zeros(game.players), np.ones(game.players), keep]))
    gains = values - values[0]
    weights = fit(keep, kernel, gains[2:], gains[1])
    target = int(targets[0])
    return game.explanation(weights[:, target], total=gains[1, target])


def coalitions(players: int, samples: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At most `samples` distinct coalitions [M, players], neither empty nor full, and their weights [M].

    The Shapley kernel gives the coalitions of size k together a weight of 1 / (k (players − k)). Sizes are
    listed in full, from the extremes inwards, while their share of the samples covers them. The rest are
    drawn.
    """
    mass = {size: 1 / (size * (players - size)) for size in range(1, players)}
    chosen: dict[bytes, float] = {}
    for small in range(1, players // 2 + 1):
        if (samples - len(chosen)) * mass[small] / sum(mass.values()) < comb(players, small) * (1 - 1e-8):
            break
        for members in combinations(range(players), small):
            row = np.zeros(players, dtype=bool)
            row[list(members)] = True
            chosen[row.tobytes()] = chosen[(~row).tobytes()] = mass[small] / comb(players, small)
        mass = {size: weight for size, weight in mass.items() if small < size < players - small}
    if mass:
        chosen |= _drawn(players, mass, samples - len(chosen), rng)
    keep = np.frombuffer(b"".join(chosen), dtype=bool).reshape(-1, players)
    return keep, np.array(list(chosen.values()))


def _drawn(
    players: int, mass: dict[int, float], samples: int, rng: np.random.Generator
) -> dict[bytes, float]:
    """Random coalitions, each followed by its complement, which share out the `mass` of their sizes."""
    total = sum(mass.values())
    counts: dict[bytes, int] = {}
    for _ in range(DRAWS_PER_SAMPLE):
        sizes = rng.choice(list(mass), (samples, 1), p=np.array(list(mass.values())) / total)
        rows = rng.permuted(np.arange(players) < sizes, axis=1)
        for row in np.stack([rows, ~rows], 1).reshape(-1, players):
            counts[row.tobytes()] = counts.get(row.tobytes(), 0) + 1
            if len(counts) == samples:
                break
        if len(counts) == samples:
            break
    draws = sum(counts.values())
    return {row: total * count / draws for row, count in counts.items()}


def fit(keep: np.ndarray, kernel: np.ndarray, gains: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Weights [S, classes] that add up to `total` [classes], and best predict `gains` [M, classes]."""
    # Each player starts with an even share, and the fit only moves credit between them. With too few samples
    # to decide every weight, this moves the least, and favours no player for its number.
    size = keep.mean(1, keepdims=True)
    root = np.sqrt(kernel)[:, None]
    moved = np.linalg.lstsq(root * (keep - size), root * (gains - size * total), rcond=1e-10)[0]
    return total / keep.shape[1] + moved

"""Methods that hide superpixels one at a time, and credit each with the change."""

import numpy as np
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, explainer
from bench.core.passes import Passes
from bench.core.removal import fill_for

from .game import Game


@explainer(family="perturbation", needs=("passes", "segments"), source="captum.attr.FeatureAblation")
def feature_ablation(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    *,
    passes: Passes,
    segments: Tensor,
    fill: Fill = "black",
    output: Output = "logit",
) -> Explanation:
    """How much the output falls when one superpixel is hidden and the rest are kept."""
    game = Game(passes, images[0], segments[0], fill_for(images[0], fill), output)
    # The last row of this rectangle hides nothing.
    values = game.values(~np.eye(game.players + 1, game.players, dtype=bool))[:, int(targets[0])]
    return game.explanation(values[-1] - values[:-1])


@explainer(
    family="perturbation",
    needs=("rng", "passes", "segments"),
    complete=True,
    source="Castro et al. (2009); captum.attr.ShapleyValueSampling",
)
def shapley_sampling(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    *,
    rng: np.random.Generator,
    passes: Passes,
    segments: Tensor,
    permutations: Count = 25,
    fill: Fill = "black",
    output: Output = "logit",
) -> Explanation:
    """Estimates each superpixel's Shapley value: its mean gain when superpixels appear in a random order.

    Each of the `permutations` orders costs a pass for each superpixel.
    """
    game = Game(passes, images[0], segments[0], fill_for(images[0], fill), output)
    players = game.players
    turns = np.stack([rng.permutation(players).argsort() for _ in range(permutations)])
    midway = (turns[:, None] < np.arange(1, players)[:, None]).reshape(-1, players)
    values = game.values(np.vstack([np.zeros(players), np.ones(players), midway]))[:, int(targets[0])]
    gains = np.diff(values[2:].reshape(permutations, players - 1), prepend=values[0], append=values[1])
    return game.explanation(np.take_along_axis(gains, turns, 1).mean(0), total=values[1] - values[0])

"""Whether images with like maps get the same prediction. Both metrics compare maps on a coarse grid."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from bench.core import Count, Score, Share, metric
from bench.core.needs import Members
from bench.core.patches import means, patches

BLOCK = 128
"""The images whose maps, or whose pairs with all the others, are in memory at a time."""


@metric(
    higher_is_better=True,
    scope="set",
    family="robustness",
    source="Dasgupta et al. (2022), Framework for evaluating faithfulness of local explanations",
    quantus="Consistency",
    bounds=(0, 1),
    caveat="It depends on which other images are in the run, and a common class scores high by chance.",
)
def consistency(members: Members, *, grid: Count = 3) -> list[Score]:
    """Of the other images whose maps are strongest in the same patch, of `grid` x `grid`, the share that
    get the same prediction."""
    coarse = _coarse(members, grid)
    # All the patches that tie for the top, or else position would choose among them.
    strongest = coarse >= (1 - 1e-5) * coarse.max(1, keepdims=True)
    kinds = np.unique(strongest, axis=0, return_inverse=True)[1].ravel()
    return _agreement(members, coarse.max(1) > 0, lambda rows: kinds[rows, None] == kinds)


@metric(
    higher_is_better=True,
    scope="set",
    family="faithfulness",
    source="Dasgupta et al. (2022), Framework for evaluating faithfulness of local explanations",
    quantus="Sufficiency",
    bounds=(0, 1),
    caveat="It depends on which other images are in the run, and a common class scores high by chance.",
)
def sufficiency(members: Members, *, grid: Count = 4, threshold: Share = 0.6) -> list[Score]:
    """Of the other images whose maps are near, the share that get the same prediction.

    Near is within `threshold` of the largest distance between two maps, with each of the `grid` x `grid`
    patches in units of its standard deviation over the images.
    """
    coarse = _coarse(members, grid)
    usable = coarse.max(1) > 0
    points, farthest = coarse, 0.0
    if usable.any():
        varied = coarse[:, np.ptp(coarse[usable], axis=0) > 1e-6]
        # In order, so that rounding does not depend on the order of the members.
        points = varied / np.sort(varied[usable], axis=0).std(0)
        farthest = max(cdist(points[rows], points[usable]).max() for rows in _blocks(np.flatnonzero(usable)))
    return _agreement(members, usable, lambda rows: cdist(points[rows], points) <= threshold * farthest)


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[at : at + BLOCK] for at in range(0, len(rows), BLOCK)]


def _coarse(members: Members, grid: int) -> np.ndarray:
    """[N, patches]: each map's mean magnitude in each patch, as a share of its largest magnitude."""
    coarse = []
    for rows in _blocks(np.arange(len(members.ids))):
        magnitudes = np.abs(members.maps(rows))
        labels = patches(magnitudes.shape, grid)
        coarse += [means(values, labels) / (values.max() or 1) for values in magnitudes]
    return np.array(coarse) if coarse else np.zeros((0, 1))


def _agreement(
    members: Members, usable: np.ndarray, alike: Callable[[np.ndarray], np.ndarray]
) -> list[Score]:
    """`alike` says, for some rows, which of all the members' maps are like theirs."""
    groups, digests, predicted = (
        np.unique(names, return_inverse=True)[1]
        for names in (members.groups, members.digests, members.predicted)
    )
    scores = [Score(status="undefined", detail="the map is all zero")] * len(usable)
    for rows in _blocks(np.flatnonzero(usable)):
        # Another photograph of the same object would agree for no merit of the explainer's.
        partners = alike(rows) & usable & (groups[rows, None] != groups) & (digests[rows, None] != digests)
        agreeing = (partners & (predicted[rows, None] == predicted)).sum(1)
        for row, agree, count in zip(rows, agreeing, partners.sum(1), strict=True):
            scores[row] = (
                Score(float(agree / count))
                if count
                else Score(status="undefined", detail="no image of another group has a map like it")
            )
    return scores

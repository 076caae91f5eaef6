"""How far each metric can be trusted, and how far metrics agree."""

import numpy as np

from .leaderboard import Board
from .statistics import differences

SPLITS = 100


def separation(board: Board) -> tuple[int, int]:
    """Of the pairs of an explainer and a control: those that the explainer wins significantly, and all."""
    ranking = board.ranking
    chosen = np.ix_(ranking.ranked, ranking.controls)
    return int(ranking.beats[chosen].sum()), int(ranking.compared[chosen].sum())


@np.errstate(invalid="ignore")
def steadiness(board: Board) -> float:
    """How often two random halves of the groups put a pair of ranked explainers in the same order."""
    values = board.sheet.measured[board.ranking.ranked]
    groups, positions = np.unique(board.sheet.groups, return_inverse=True)
    halves = np.tile(np.arange(len(groups)) % 2, (SPLITS, 1))
    half = np.random.default_rng(0).permuted(halves, axis=1)[:, positions].T
    one, other = (np.nan_to_num(values) @ side / (~np.isnan(values) @ side) for side in (half, 1 - half))
    return _alike(one, other)


def concordance(one: Board, other: Board) -> float:
    """The share of pairs of ranked explainers that two metrics put in the same order."""
    both = one.ranking.ranked & other.ranking.ranked
    return _alike(*(board.scores.mean[both] * board.sheet.direction for board in (one, other)))


def _alike(one: np.ndarray, other: np.ndarray) -> float:
    """Explainers are on the first axis. A pair tied in one order counts half, and in both, not at all."""
    first, second = np.triu_indices(len(one), 1)
    a, b = (np.sign(differences(means[first], means[second])) for means in (one, other))
    products = (a * b)[np.abs(a) + np.abs(b) > 0]
    return float((1 + products.mean()) / 2) if products.size else np.nan

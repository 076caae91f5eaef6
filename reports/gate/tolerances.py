"""How far a mean may worsen before that matters."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..sheets import Sheet
from ..statistics import estimate
from .settings import Gate

FEWEST_SEEDS = 3
_OF_SPREAD = 0.2
_OF_SIZE = 0.005
_OF_BINARY_RANGE = 0.05
_SELDOM = 0.0002
_NEAR_ZERO = {"axiomatic": 0.01, "robustness": 1e-4}
"""These families are relative errors, which for an exact method are rounding and nothing else."""


def tolerance(kind: str, base: Sheet, gate: Gate, seeds: list[Sheet], parts: np.ndarray) -> np.ndarray:
    """[P, E] for `parts` [P, N] (all images, then each class). `seeds` is this sheet from other seeds."""
    means = np.nan_to_num(np.abs(estimate(base.measured, base.groups).mean))
    if kind == "passes":
        return np.tile((gate.passes or 0) * means, (len(parts), 1))
    if kind == "score" and base.metric in gate.tolerances:
        return np.full((len(parts), len(means)), gate.tolerances[base.metric])
    usual = np.full(len(means), gate.accuracy) if kind == "accuracy" else _default(base, means)
    return np.fmax(usual, _seed_reach([base, *seeds], parts))


def _default(base: Sheet, means: np.ndarray) -> np.ndarray:
    floor, ceiling = base.bounds
    width = 0.0 if floor is None or ceiling is None else ceiling - floor
    if base.binary:
        return np.full(len(means), _OF_BINARY_RANGE * width)
    # From the quartiles, so that a few extreme scores cannot blunt the gate.
    lower, upper = pd.DataFrame(base.measured.T).quantile([0.25, 0.75]).to_numpy()
    deviation = (upper - lower) / 1.349
    least = max(_OF_SIZE * width, _NEAR_ZERO.get(base.declaration.family, 0.0))
    return np.fmax(np.fmax(_OF_SPREAD * deviation, _OF_SIZE * means), least)


def _seed_reach(seeds: list[Sheet], parts: np.ndarray) -> np.ndarray:
    """[P, E] how far one training seed's mean seldom falls below another's, or NaN with too few seeds."""
    shape = len(parts), len(seeds[0].explainers)
    if len(seeds) < FEWEST_SEEDS:
        return np.full(shape, np.nan)
    means = [[estimate(one.measured[:, part], one.groups[part]).mean for part in parts] for one in seeds]
    variance = pd.DataFrame(np.reshape(means, (len(seeds), -1))).var().to_numpy().reshape(shape)
    # A few seeds often agree by chance, so each mean is held to vary at least as the average class's does.
    by_class = pd.DataFrame(variance[1:])
    freedom = (len(seeds) - 1) * by_class.count().to_numpy()
    return stdtrit(freedom, 1 - _SELDOM) * np.sqrt(2 * np.fmax(variance, by_class.mean().to_numpy()))

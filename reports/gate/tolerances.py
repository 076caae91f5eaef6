"""How far a mean may worsen before that matters."""

import numpy as np
import pandas as pd

from ..sheets import Sheet
from ..statistics import estimate
from .settings import Gate

FEWEST_SEEDS = 3
_OF_SPREAD = 0.2
_OF_SIZE = 0.005
_OF_BINARY_RANGE = 0.05
_SEED_DEVIATIONS = 5
_NEAR_ZERO = {"axiomatic": 0.01, "robustness": 1e-4}
"""These families are relative errors, which for an exact method are rounding and nothing else."""


def tolerance(kind: str, base: Sheet, gate: Gate, seeds: list[Sheet], parts: np.ndarray) -> np.ndarray:
    """[P, E] for `parts` [P, N] of the images. `seeds` are the same sheet from other training seeds."""
    means = np.nan_to_num(np.abs(estimate(base.measured, base.groups).mean))
    if kind == "passes":
        return np.tile((gate.passes or 0) * means, (len(parts), 1))
    if kind == "score" and base.metric in gate.tolerances:
        return np.full((len(parts), len(means)), gate.tolerances[base.metric])
    usual = np.full(len(means), gate.accuracy) if kind == "accuracy" else _default(base, means)
    return np.fmax(usual, _SEED_DEVIATIONS * _seed_deviation([base, *seeds], parts))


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


def _seed_deviation(seeds: list[Sheet], parts: np.ndarray) -> np.ndarray:
    """[P, E] the standard deviation of each mean over the seeds, or NaN with too few."""
    shape = len(parts), len(seeds[0].explainers)
    if len(seeds) < FEWEST_SEEDS:
        return np.full(shape, np.nan)
    means = [[estimate(one.measured[:, part], one.groups[part]).mean for part in parts] for one in seeds]
    variance = pd.DataFrame(np.reshape(means, (len(seeds), -1))).var().to_numpy().reshape(shape)
    # A few seeds often agree by chance, so a class is held to vary at least as the average class does,
    # and a mean over all images at least as the average explainer's does.
    least = np.empty(shape)
    least[0] = pd.Series(variance[0][~seeds[0].controls]).mean()
    least[1:] = pd.DataFrame(variance[1:]).mean().to_numpy()
    return np.sqrt(np.fmax(variance, least))

"""Correlation between maps, or between any two series, in NumPy alone."""

import numpy as np

from .errors import Undefined


def ranks(values: np.ndarray) -> np.ndarray:
    """float64 ranks, from 1, of the flattened `values`. Tied values share the mean of their ranks."""
    flat = np.ravel(values)
    order = np.argsort(flat)
    ordered = flat[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    ties = np.diff(starts, append=len(flat))
    result = np.empty(len(flat))
    result[order] = np.repeat(starts + (ties + 1) / 2, ties)
    return result


def pearson(a: np.ndarray, b: np.ndarray) -> float:
    """Pearson's correlation of two flattened arrays. Raises `Undefined` if either is constant."""
    x, y = _centred(a), _centred(b)
    # Not `@`: on vectors as long as a map it wakes BLAS threads, which then spin on the model's cores.
    return float(np.clip((x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum()), -1, 1))


def spearman(a: np.ndarray, b: np.ndarray) -> float:
    """Spearman's rank correlation of two flattened arrays. Raises `Undefined` if either is constant."""
    return pearson(ranks(_finite(a)), ranks(_finite(b)))


def _finite(values: np.ndarray) -> np.ndarray:
    """Ranks would hide a NaN, so it is an error here."""
    if not np.isfinite(values).all():
        raise ValueError("cannot correlate values that are not finite")
    return values


def _centred(values: np.ndarray) -> np.ndarray:
    flat = _finite(np.asarray(values, dtype=np.float64).ravel())
    # The range is exactly 0 for equal values, where the deviations from their rounded mean may not be.
    spread = np.ptp(flat)
    if spread == 0:
        raise Undefined("a correlation needs variation, and one side is constant")
    return (flat - flat.mean()) / spread

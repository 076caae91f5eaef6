"""Euclidean distances between two blocks of long vectors."""

import numpy as np

_TRUSTED = 1e-6
"""A squared distance below this share of the two squared lengths has lost too many digits to cancellation."""


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[n, m] distances between the float64 rows of `a` [n, D] and `b` [m, D], exactly 0 for equal rows."""
    squared, doubtful = _from_gram(a, b)
    if a is b:
        np.fill_diagonal(squared, 0)
        np.fill_diagonal(doubtful, False)
    for row in range(len(a)):
        if doubtful[row].any():
            # Near-duplicates of this row are measured again from the row itself, where nothing cancels.
            columns = doubtful[row].copy()
            rows = doubtful[:, columns].any(1)
            cluster = np.ix_(rows, columns)
            squared[cluster], doubtful[cluster] = _from_gram(a[rows] - a[row], b[columns] - a[row])
    return np.sqrt(squared)


def _from_gram(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.vecdot(a, a)[:, None] + np.vecdot(b, b)
    squared = lengths - 2 * (a @ b.T)
    return squared, squared < _TRUSTED * lengths

"""Means, intervals and paired tests for scores that come in groups. docs/statistics.md measures them.

Every function works on K rows of scores at once, and a result is NaN where the scores cannot give one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtr, stdtrit

ALPHA = 0.05
_FLOAT_NOISE = 1e-6

Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Estimate:
    """Each field is [K]."""

    n: np.ndarray
    groups: np.ndarray
    effective: np.ndarray
    """The number of equal groups that would carry as much information (Kish)."""
    moved: np.ndarray
    """Groups whose scores do not add up to zero."""
    mean: np.ndarray
    std: np.ndarray
    error: np.ndarray
    """The standard error of the mean. It is exactly 0 where all groups agree."""
    skew: np.ndarray
    """The skewness of the mean."""

    @property
    def freedom(self) -> np.ndarray:
        return np.maximum(self.effective - 1, 1)


@np.errstate(divide="ignore", invalid="ignore")
def estimate(
    values: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray | float = 1.0,
    inflation: np.ndarray | float = 1.0,
) -> Estimate:
    """The mean of each row of `values` [K, N], with its error from leaving out one group at a time.

    NaN is a missing value. `groups` and `weights` are [N]. `inflation` [K] multiplies the variance, for
    scores that depend on each other across groups.
    """
    order = np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    present = ~np.isnan(values)
    filled = np.where(present, values, 0.0)
    sums = np.add.reduceat((filled * weights)[:, order], starts, axis=1)
    sizes = np.add.reduceat((present * np.asarray(weights, dtype=float))[:, order], starts, axis=1)

    n, count, total = present.sum(1), (sizes > 0).sum(1), sizes.sum(1)
    mean = sums.sum(1) / total
    shifts = (sums - mean[:, None] * sizes) / (total[:, None] - sizes)
    squares = shifts * shifts
    spread = squares.sum(1)
    varies = np.sqrt(spread) > 1e-12 * np.abs(mean)
    deviations = np.where(present, values - mean[:, None], 0.0)
    return Estimate(
        n=n,
        groups=count,
        effective=total**2 / (sizes**2).sum(1),
        moved=(sums != 0).sum(1),
        mean=mean,
        std=np.where(n > 1, np.sqrt((deviations**2).sum(1) / (n - 1)), np.nan),
        error=np.where(count > 1, np.sqrt(varies * spread * inflation * (count - 1) / count), np.nan),
        skew=np.where(varies & (count > 1), (squares * shifts).sum(1) / spread**1.5, 0.0),
    )


def interval(
    found: Estimate, bounds: Bounds = (None, None), binary: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval of each mean, within `bounds`. With `binary`, every score is one of the two bounds.

    It is Student's interval, lengthened on the side of a long tail. Binary scores get Clopper and Pearson's,
    with each group counted once. Bounded scores that are all equal allow for the share of groups that a
    sample of this size could have missed, and which could lie at either bound.
    """
    reach = stdtrit(found.freedom, 1 - ALPHA / 2)
    # The Cornish-Fisher term, tripled: the samples that miss are those that show least of the tail.
    lean = found.skew * (2 * reach**2 + 1) / 2
    low = found.mean - (reach + np.maximum(-lean, 0)) * found.error
    high = found.mean + (reach + np.maximum(lean, 0)) * found.error
    floor, ceiling = bounds
    if floor is not None and ceiling is not None:
        if binary:
            share = (found.mean - floor) / (ceiling - floor)
            low, high = floor + (ceiling - floor) * _clopper_pearson(share, found.effective)
        else:
            unseen = 1 - (ALPHA / 2) ** (1 / found.effective)
            low = np.where(found.error == 0, found.mean + unseen * (floor - found.mean), low)
            high = np.where(found.error == 0, found.mean + unseen * (ceiling - found.mean), high)
    # A mean outside its declared bounds must still lie in its interval.
    return (
        np.minimum(np.clip(low, floor, None), found.mean),
        np.maximum(np.clip(high, None, ceiling), found.mean),
    )


def _clopper_pearson(share: np.ndarray, trials: np.ndarray) -> np.ndarray:
    hits = np.clip(share, 0, 1) * trials
    low = np.where(hits == 0, 0.0, betaincinv(hits, trials - hits + 1, ALPHA / 2))
    high = np.where(hits == trials, 1.0, betaincinv(hits + 1, trials - hits, 1 - ALPHA / 2))
    return np.stack([low, high])


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`first − second`, and 0 where they differ by no more than float32 rounding."""
    gap = first - second
    return np.where(np.abs(gap) <= _FLOAT_NOISE * np.abs(first), 0.0, gap)


@np.errstate(divide="ignore", invalid="ignore")
def p_value(found: Estimate, discrete: bool = False) -> np.ndarray:
    """Two-sided, that the mean of paired differences is zero.

    Differences that are `discrete` can agree by chance, which Student's test takes for certainty. Their
    p, like that of differences with no spread, is at least the chance that all groups lean one way.
    """
    student = 2 * stdtr(found.freedom, -np.abs(found.mean / found.error))
    unanimous = np.minimum(0.5 ** (found.moved - 1.0), 1.0)
    p = np.where(discrete | (found.error == 0), np.fmax(student, unanimous), student)
    return np.where(found.groups > 1, p, np.nan)


def holm(p: np.ndarray) -> np.ndarray:
    """`p` [K] adjusted so that the chance of any false finding is at most ALPHA. NaN is not a test."""
    tests = int(np.count_nonzero(~np.isnan(p)))
    order = np.argsort(p)[:tests]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(tests, 0, -1)), 1.0)
    return adjusted


def partner_inflation(partners: np.ndarray) -> np.ndarray:
    """[K]: how much the variance of a mean grows when each score belongs to two images.

    `partners` [K, N] is the position of each score's other image, or −1. If each image adds its own term
    to the d scores that it is part of, the factor is Σd² / 2n. Mutual pairs give the least, 2.
    """
    factors = np.full(len(partners), 2.0)
    for row, others in enumerate(partners):
        if len(own := np.flatnonzero(others >= 0)):
            degrees = np.bincount(np.concatenate([own, others[own]]))
            factors[row] = max((degrees**2).sum() / (2 * len(own)), 2.0)
    return factors

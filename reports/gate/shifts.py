"""Whether a mean moved: by more than its tolerance, and by more than chance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..leaderboard import FEW_GROUPS
from ..sheets import ALL, Sheet
from ..statistics import ALPHA, Estimate, differences, estimate, holm, interval, p_value
from .check import Check, Verdict

WORST_IMAGES = 3


@dataclass(frozen=True)
class Pairing:
    """One measure in both runs, on one class or on all images. Arrays are [E]."""

    kind: str
    part: str
    base: Sheet
    new: Sheet
    names: np.ndarray
    """The id of each image, by its number in the sheets."""
    gated: np.ndarray
    tolerance: np.ndarray
    unchanged: np.ndarray
    """The model, the explainer and the metric are as they were."""


def shift_checks(pairings: list[Pairing]) -> list[Check]:
    """Means over all images and means of classes are two families for Holm's correction.

    Each has half of ALPHA, so that many classes take no power from the overall means.
    """
    checks = []
    for overall in (True, False):
        family = [one for pairing in pairings if (pairing.part == ALL) == overall for one in _shifts(pairing)]
        adjusted = np.minimum(2 * holm(np.array([p for _, _, p in family])), 1.0)
        for (check, if_significant, _), p in zip(family, adjusted, strict=True):
            verdict = if_significant if p <= ALPHA else check.verdict
            images = check.images if verdict == "regression" else []
            checks.append(replace(check, verdict=verdict, p_adjusted=float(p), images=images))
    return checks


def _shifts(pairing: Pairing) -> Iterator[tuple[Check, Verdict, float]]:
    """For each gated explainer: its check if the change is not significant, its verdict if it is, and p."""
    base, new, tolerance = pairing.base, pairing.new, pairing.tolerance
    gaps = differences(new.measured, base.measured)
    before = np.where(np.isnan(gaps), np.nan, base.values)
    inflation = np.maximum(base.inflation(), new.inflation())
    found, binary = estimate(gaps, base.groups, inflation=inflation), base.binary and new.binary
    p = _p(found, estimate(_signed_ranks(gaps), base.groups, inflation=inflation), binary)
    low, high = _interval(found, base, binary)

    fall, largest_fall = -base.direction * found.mean, -low if base.direction > 0 else high
    still = pairing.unchanged & ~(np.abs(gaps) > tolerance[:, None]).any(1)
    safe = still | ((largest_fall <= tolerance) & (found.groups >= FEW_GROUPS))
    for row in np.flatnonzero(pairing.gated & (found.n > 0)).tolist():
        usual: Verdict = "ok" if safe[row] else "inconclusive"
        matters = abs(fall[row]) > tolerance[row]
        mean = float(np.nanmean(before[row]))
        check = Check(
            usual,
            pairing.kind,
            base.model,
            base.explainers[row],
            base.metric,
            pairing.part,
            n=int(found.n[row]),
            groups=int(found.groups[row]),
            before=mean,
            after=mean + float(found.mean[row]),
            ci_low=float(low[row]),
            ci_high=float(high[row]),
            tolerance=float(tolerance[row]),
            severity=float(fall[row] / max(tolerance[row], 1e-12)),
            images=_worst_images(pairing, row, gaps[row]) if fall[row] > tolerance[row] else [],
        )
        yield check, ("regression" if fall[row] > 0 else "improvement") if matters else usual, p[row]


def _signed_ranks(gaps: np.ndarray) -> np.ndarray:
    return np.sign(gaps) * pd.DataFrame(np.abs(gaps)).rank(axis=1).to_numpy()


def _p(gaps: Estimate, ranks: Estimate, binary: bool) -> np.ndarray:
    """Twice the smaller p of the differences and of their signed ranks. Where nothing moved there is no test.

    A few huge differences hide a change from the first, and a handful of groups hides it from the second.
    """
    by_ranks = np.where(ranks.mean * gaps.mean > 0, p_value(ranks, discrete=True), 1.0)
    p = np.minimum(2 * np.minimum(p_value(gaps, binary), by_ranks), 1.0)
    return np.where(gaps.moved > 0, p, np.nan)


def _interval(gaps: Estimate, sheet: Sheet, binary: bool) -> tuple[np.ndarray, np.ndarray]:
    """Binary scores can stay put by chance, so theirs also allows for flips that the sample missed."""
    low, high = interval(gaps)
    floor, ceiling = sheet.bounds
    if binary and floor is not None and ceiling is not None:
        span = floor - ceiling, ceiling - floor
        unseen = interval(replace(gaps, error=np.zeros_like(gaps.error)), span)
        return np.clip(np.fmin(low, unseen[0]), *span), np.clip(np.fmax(high, unseen[1]), *span)
    return low, high


def _worst_images(pairing: Pairing, row: int, gaps: np.ndarray) -> list[tuple[str, float, float]]:
    base, gains = pairing.base, pairing.base.direction * gaps
    return [
        (pairing.names[base.images[at]], float(base.values[row, at]), float(pairing.new.values[row, at]))
        for at in np.argsort(gains, kind="stable")[:WORST_IMAGES]
        if gains[at] < 0
    ]

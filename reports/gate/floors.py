"""Absolute limits on a mean, which need no baseline."""

from collections.abc import Iterator
from math import inf

import numpy as np

from bench.core import BadInput
from bench.core.errors import suggestion

from ..sheets import ALL, OK
from ..statistics import estimate, interval
from ..table import number
from .check import Check, Verdict
from .settings import Floor, Gate
from .shifts import Pairing


def refuse_unknown_classes(gate: Gate, classes: list[str]) -> None:
    for name in (name for floor in gate.floors for name in floor.classes or ()):
        if name not in (ALL, *classes):
            raise BadInput(f"a floor of the gate names the unknown class {name!r}{suggestion(name, classes)}")


def floor_checks(floor: Floor, pairings: list[Pairing]) -> Iterator[Check]:
    """A floor that has no score to judge is inconclusive, so that it cannot pass unseen."""
    for part in floor.classes or [ALL]:
        chosen = [one for one in pairings if (one.base.metric, one.part) == (floor.metric, part)]
        if checks := [check for pairing in chosen for check in _judged(floor, pairing)]:
            yield from checks
        else:
            yield Check("inconclusive", "floor", metric=floor.metric, part=part, detail="it has no score")


def _judged(floor: Floor, pairing: Pairing) -> Iterator[Check]:
    sheet = pairing.new
    found = estimate(sheet.measured, sheet.groups, inflation=sheet.inflation())
    low, high = interval(found, sheet.bounds, sheet.binary)
    best, side = (high, "below") if sheet.direction > 0 else (low, "above")
    measured = (sheet.status == OK).any(1) & ~sheet.controls
    for row in np.flatnonzero(np.isin(sheet.explainers, floor.explainers) if floor.explainers else measured):
        mean = found.mean[row]
        verdict: Verdict
        if sheet.direction * (best[row] - floor.at) < 0:
            verdict, where = "regression", f"wholly {side}"
        elif sheet.direction * (mean - floor.at) >= 0:
            verdict, where = "ok", "within"
        else:
            verdict, where = "inconclusive", f"perhaps {side}"
        shown = f"{number(mean)} ({number(low[row])} to {number(high[row])})"
        yield Check(
            verdict,
            "floor",
            sheet.model,
            sheet.explainers[row],
            sheet.metric,
            pairing.part,
            n=int(found.n[row]),
            groups=int(found.groups[row]),
            after=float(mean),
            ci_low=float(low[row]),
            ci_high=float(high[row]),
            severity=inf if verdict == "regression" else 0.0,
            detail=f"{shown} is {where} its limit of {floor.at:g}" if found.n[row] else "it has no score",
        )

"""Scores that the baseline has and the new run lacks, and the reverse."""

from collections import Counter
from collections.abc import Iterator
from math import inf

import numpy as np

from ..sheets import ABSENT, ALL, BY_DEFINITION, OK, STATUSES
from ..table import counted
from .check import Check
from .shifts import Pairing

Causes = dict[tuple[str, str, str], str]
"""The `detail` of the first score with no value, by model, explainer and metric."""


def loss_checks(pairing: Pairing, tolerated: float, causes: Causes) -> Iterator[Check]:
    """Controls and unranked metrics count here too. A gained score makes up for a lost one."""
    base, new = pairing.base, pairing.new
    had, has = (np.isin(sheet.status, (OK, BY_DEFINITION)) for sheet in (base, new))
    lost = (had & ~has) | ((base.status == OK) & (new.status != OK))
    net = lost.sum(1) - (has & ~had).sum(1)
    fresh = (new.status == OK).any(1) & ~(base.status == OK).any(1) & (pairing.part == ALL)
    for row in np.flatnonzero(lost.any(1) | fresh):
        cell, total = (base.model, base.explainers[row], base.metric), int(had[row].sum())
        if not lost[row].any():
            yield Check("new", pairing.kind, *cell, n=int(has[row].sum()))
            continue
        status = Counter(new.status[row][lost[row]].tolist()).most_common(1)[0][0]
        state = "not in the run" if status == ABSENT else STATUSES[status]
        cause = f" ({causes[cell]:.200})" if status != ABSENT and causes.get(cell) else ""
        detail = f"lost {lost[row].sum():,} of {counted(total, 'score')}, now {state}{cause}"
        too_many = net[row] > tolerated * total or (lost[row] == had[row]).all()
        yield Check(
            "regression" if too_many else "ok",
            "missing",
            *cell,
            pairing.part,
            n=total,
            severity=inf if too_many else 0.0,
            detail=detail,
        )

"""Two runs, compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import get_args

import numpy as np
import pandas as pd
from pydantic import ValidationError

from bench.core import BadInput

from ..run import Run
from ..sheets import ALL, Sheet, class_names
from .baseline import evaluated
from .check import Check, Verdict
from .comparable import changes, record_edits, refuse_other_run
from .floors import floor_checks, refuse_unknown_classes
from .losses import Causes, loss_checks
from .measures import Axes, emptied
from .settings import Gate
from .shifts import Pairing, shift_checks
from .tolerances import FEWEST_SEEDS, tolerance

_ORDER = get_args(Verdict)


@dataclass(frozen=True)
class Comparison:
    base: Run
    new: Run
    gate: Gate
    checks: list[Check]
    """Worst first."""
    changes: list[str]
    reclassified: pd.DataFrame
    """`model`, `image`, `label`, `before` and `after`, where the predicted class changed."""

    def fails(self, check: Check) -> bool:
        strict = self.gate.inconclusive == "fail"
        return check.verdict == "regression" or (strict and check.verdict == "inconclusive")

    @property
    def passed(self) -> bool:
        return not any(map(self.fails, self.checks))

    def having(self, verdict: Verdict) -> list[Check]:
        return [check for check in self.checks if check.verdict == verdict]


def compare(baselines: Sequence[Run], new: Run) -> Comparison:
    """Pair `new` with the first baseline, under its own `gate:`. The others are further training seeds."""
    refuse_odd_baselines(baselines)
    base, gate = baselines[0], _gate_of(new)
    refuse_other_run(base.manifest, new.manifest)
    refuse_unknown_classes(gate, class_names(base))

    pairings = list(_pairings(baselines, new, gate))
    scored = [pairing for pairing in pairings if pairing.kind == "score"]
    checks = shift_checks(pairings)
    if new.manifest.partial:
        detail = f"it finished {new.scores['image'].nunique():,} of {len(new.manifest.images):,} images"
        checks.append(Check("regression", "partial", severity=inf, detail=detail))
    else:
        causes = _causes(new)
        for pairing in pairings:
            # Where the explained images are the same, the other test images may be fewer.
            if pairing.kind == "score" or (pairing.kind == "accuracy" and _on_one_side(pairing)):
                checks += loss_checks(pairing, gate.missing, causes)
    checks += [check for floor in gate.floors for check in floor_checks(floor, scored)]
    checks.sort(key=lambda check: (_ORDER.index(check.verdict), -_weight(check)))
    return Comparison(base, new, gate, checks, changes(base.manifest, new.manifest), _reclassified(base, new))


def refuse_odd_baselines(baselines: Sequence[Run]) -> None:
    if 1 < len(baselines) < FEWEST_SEEDS:
        raise BadInput(f"give one baseline, or {FEWEST_SEEDS} or more from different training seeds")
    for other in baselines[1:]:
        refuse_other_run(baselines[0].manifest, other.manifest)


def _gate_of(run: Run) -> Gate:
    try:
        return Gate.model_validate(run.manifest.suite.get("gate") or {})
    except ValidationError as error:
        raise BadInput(f"the new run's run.json has a `gate` that is not valid: {error!s:.300}") from error


def _pairings(baselines: Sequence[Run], new: Run, gate: Gate) -> Iterator[Pairing]:
    base = baselines[0]
    axes = Axes(base, new)
    (before, *seeds), after = map(axes.measures, baselines), axes.measures(new)
    classes = class_names(base)
    for key, known in (before | after).items():
        kind = key[0]
        old, now = before.get(key) or emptied(known), after.get(key) or emptied(known)
        labels = [] if kind == "passes" else np.unique(old.labels).tolist()
        parts = np.array([np.ones(len(old.labels), bool), *(old.labels == label for label in labels)])
        tolerances = tolerance(kind, old, gate, [seed[key] for seed in seeds if key in seed], parts)
        ids = (axes.classified if kind == "accuracy" else axes.explained)["image"].to_numpy()
        gated, unchanged = _gated(kind, now, new, gate), _unchanged(kind, old, base, new)
        for name, part, own in zip([ALL, *(classes[k] for k in labels)], parts, tolerances, strict=True):
            if part.any():
                yield Pairing(kind, name, old.only(part), now.only(part), ids, gated, own, unchanged)


def _gated(kind: str, sheet: Sheet, new: Run, gate: Gate) -> np.ndarray:
    """[E] whether a change of the mean counts. That of a control says nothing about any explanation."""
    if kind == "passes":
        return ~sheet.controls & (gate.passes is not None)
    # A set metric of a partial run was computed among other partners.
    distorted = new.manifest.partial and sheet.declaration.scope == "set"
    return ~sheet.controls & ((sheet.declaration.ranked or sheet.metric in gate.tolerances) and not distorted)


def _unchanged(kind: str, sheet: Sheet, base: Run, new: Run) -> np.ndarray:
    def same(section: str, name: str) -> bool:
        old, now = (getattr(run.manifest, section).get(name) for run in (base, new))
        return old is not None and now is not None and not record_edits(old, now)

    shared = (
        same("models", sheet.model)
        and (kind != "score" or same("metrics", sheet.metric))
        and base.manifest.suite.get("precision") == new.manifest.suite.get("precision")
    )
    return np.array([shared and (kind == "accuracy" or same("explainers", one)) for one in sheet.explainers])


def _on_one_side(pairing: Pairing) -> bool:
    return any(np.isnan(sheet.measured).all() for sheet in (pairing.base, pairing.new))


def _weight(check: Check) -> float:
    return -check.severity if check.verdict == "improvement" else check.severity


def _causes(run: Run) -> Causes:
    cell = ["model", "explainer", "metric"]
    rows = run.scores[run.scores["status"] != "ok"].drop_duplicates(cell)
    return rows.set_index(cell)["detail"].fillna("").to_dict()


def _reclassified(base: Run, new: Run) -> pd.DataFrame:
    keys = ["model", "image", "label"]
    before = evaluated(base).rename(columns={"predicted": "before"})[[*keys, "before"]]
    both = before.merge(evaluated(new).rename(columns={"predicted": "after"})[[*keys, "after"]], on=keys)
    return both[both["before"] != both["after"]]

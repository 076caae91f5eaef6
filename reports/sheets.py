"""A run's scores as dense arrays: one sheet of explainers by images for each model and metric."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from bench.core import Declaration

from .run import Run
from .statistics import Bounds, partner_inflation

ALL = "all"
STATUSES = ("ok", "by_definition", "not_applicable", "undefined", "failed")
OK, BY_DEFINITION, NOT_APPLICABLE, UNDEFINED, FAILED = range(len(STATUSES))
ABSENT = -1


@dataclass(frozen=True)
class Sheet:
    """E explainers by N images."""

    model: str
    metric: str
    declaration: Declaration
    explainers: list[str]
    controls: np.ndarray
    """[E] bool."""
    bounds: Bounds
    binary: bool
    values: np.ndarray
    """[E, N], NaN where there is none."""
    status: np.ndarray
    """[E, N] positions in `STATUSES`, or `ABSENT`."""
    partners: np.ndarray
    """[E, N] the run's number for the other image that decided a value, or −1."""
    images: np.ndarray
    """[N] the run's number for each image."""
    groups: np.ndarray
    labels: np.ndarray
    """[N] positions in `class_names`."""
    right: np.ndarray
    """[N] bool: the model predicts the label."""

    @property
    def measured(self) -> np.ndarray:
        """[E, N] the values that may be compared."""
        return np.where(self.status == OK, self.values, np.nan)

    @property
    def direction(self) -> int:
        return 1 if self.declaration.higher_is_better else -1

    def inflation(self) -> np.ndarray:
        """[E] the factor on each mean's variance. Only a set metric's values depend on other images."""
        if self.declaration.scope != "set":
            return np.ones(len(self.explainers))
        partners = np.full((len(self.explainers), self.images.max(initial=0) + 1), -1)
        partners[:, self.images] = self.partners
        return partner_inflation(partners)

    def only(self, chosen: np.ndarray) -> "Sheet":
        """The sheet of the images where `chosen` [N] is true."""
        columns = ("values", "status", "partners", "images", "groups", "labels", "right")
        return replace(self, **{name: getattr(self, name)[..., chosen] for name in columns})


def class_names(run: Run) -> list[str]:
    """The classes as leaderboards name them: `all` is taken, so a class of that name is `all (class)`."""
    classes = run.manifest.classes
    free = next(name for times in count(1) if (name := ALL + " (class)" * times) not in classes)
    return [free if name == ALL else name for name in classes]


def sheets(run: Run) -> list[Sheet]:
    """In the suite's order. All sheets have the same explainers and images."""
    manifest, scores = run.manifest, run.scores
    if scores.empty:
        return []
    # Sorted, so that no result depends on the order of the rows.
    first = scores.drop_duplicates("image").sort_values("image")
    axes = {
        "model": list(manifest.models),
        "metric": list(manifest.metrics),
        "explainer": list(manifest.explainers),
        "image": list(first["image"]),
    }
    shape = tuple(map(len, axes.values()))

    def places(table: pd.DataFrame) -> tuple[np.ndarray, ...]:
        return tuple(_positions(table[column], names) for column, names in axes.items())

    values, status, partners = np.full(shape, np.nan), np.full(shape, ABSENT, np.int8), np.full(shape, -1)
    place = places(scores)
    values[place] = scores["value"].to_numpy(float)
    status[place] = _positions(scores["status"], list(STATUSES))
    paired = run.table("partners")
    partners[places(paired)] = _positions(paired["partner"], axes["image"])
    labels = _positions(first["label"], manifest.classes)
    predicted = np.full((shape[0], shape[3]), -1)
    predicted[place[0], place[3]] = _positions(scores["predicted"], manifest.classes)

    groups = pd.factorize(first["group"])[0]
    controls = np.array([entry.declaration.control for entry in manifest.explainers.values()])
    return [
        Sheet(
            model,
            metric,
            entry.declaration,
            axes["explainer"],
            controls,
            *scale_of(entry.declaration, values[m, k]),
            values=values[m, k],
            status=status[m, k],
            partners=partners[m, k],
            images=np.arange(shape[3]),
            groups=groups,
            labels=labels,
            right=predicted[m] == labels,
        )
        for m, model in enumerate(manifest.models)
        for k, (metric, entry) in enumerate(manifest.metrics.items())
        if (status[m, k] != ABSENT).any()
    ]


def scale_of(declaration: Declaration, values: np.ndarray) -> tuple[Bounds, bool]:
    """A metric's bounds, and whether it is binary: as declared, or since all are 0 or 1, or 0 or 100."""
    if declaration.bounds == (None, None):
        seen = values[~np.isnan(values)]
        top = float(seen.max(initial=0))
        if top in (1, 100) and ((seen == 0) | (seen == top)).all():
            return (0.0, top), True
    return declaration.bounds, declaration.binary


def _positions(column: pd.Series, names: list[str]) -> np.ndarray:
    codes, seen = pd.factorize(column)
    return pd.Index(names).get_indexer(seen)[codes]

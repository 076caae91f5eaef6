"""All that the gate watches in a run, as sheets that line up with the baseline's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bench.core import Declaration

from ..run import Run
from ..sheets import ABSENT, OK, Sheet, sheets
from .baseline import evaluated

Key = tuple[str, str, str]
"""The kind (`score`, `accuracy` or `passes`), the model and the metric."""

_ACCURACY = Declaration("metric", "accuracy", bounds=(0, 1), binary=True)
_PASSES = Declaration("metric", "passes", higher_is_better=False, bounds=(0, None))


class Axes:
    """The explainers and images of a comparison, in one order for every run."""

    def __init__(self, base: Run, new: Run) -> None:
        explainers = base.manifest.explainers | new.manifest.explainers
        self.explainers = list(explainers)
        self.controls = np.array([entry.declaration.control for entry in explainers.values()], bool)
        self.classes = base.manifest.classes
        self.explained = pd.DataFrame([image.model_dump() for image in base.manifest.images])
        self.classified = evaluated(base).drop_duplicates("image")

    def measures(self, run: Run) -> dict[Key, Sheet]:
        finished = run.scores["image"].drop_duplicates().sort_values()
        found = {("score", one.model, one.metric): self._scores(one, finished) for one in sheets(run)}
        for model, rows in evaluated(run).groupby("model", sort=False):
            right = rows.assign(explainer="", accuracy=rows["predicted"] == rows["label"])
            blank = self._blank(model, _ACCURACY, [""], np.zeros(1, bool), self.classified)
            found["accuracy", model, "accuracy"] = _filled(blank, right, self.classified)
        for model, rows in run.table("costs").groupby("model", sort=False):
            blank = self._blank(model, _PASSES, self.explainers, self.controls, self.explained)
            found["passes", model, "passes"] = _filled(blank, rows, self.explained)
        return found

    def _scores(self, sheet: Sheet, images: pd.Series) -> Sheet:
        blank = self._blank(sheet.model, sheet.declaration, self.explainers, self.controls, self.explained)
        rows = pd.Index(self.explainers).get_indexer(sheet.explainers)
        columns = pd.Index(self.explained["image"]).get_indexer(images)
        place, kept = np.ix_(rows[rows >= 0], columns), rows >= 0
        blank.values[place], blank.status[place] = sheet.values[kept], sheet.status[kept]
        blank.partners[place] = np.where(sheet.partners >= 0, columns[sheet.partners], -1)[kept]
        return replace(blank, metric=sheet.metric, bounds=sheet.bounds, binary=sheet.binary)

    def _blank(
        self,
        model: str,
        declaration: Declaration,
        explainers: list[str],
        controls: np.ndarray,
        images: pd.DataFrame,
    ) -> Sheet:
        shape = len(explainers), len(images)
        return Sheet(
            model,
            declaration.name,
            declaration,
            explainers,
            controls,
            declaration.bounds,
            declaration.binary,
            values=np.full(shape, np.nan),
            status=np.full(shape, ABSENT, np.int8),
            partners=np.full(shape, -1),
            images=np.arange(len(images)),
            groups=pd.factorize(images["group"])[0],
            labels=pd.Index(self.classes).get_indexer(images["label"]),
            right=np.zeros(len(images), bool),
        )


def emptied(sheet: Sheet) -> Sheet:
    """What stands for the sheet in a run that lacks it."""
    return replace(sheet, status=np.full_like(sheet.status, ABSENT))


def _filled(blank: Sheet, table: pd.DataFrame, images: pd.DataFrame) -> Sheet:
    """From the column of `table` that has the metric's name."""
    rows = pd.Index(blank.explainers).get_indexer(table["explainer"])
    columns = pd.Index(images["image"]).get_indexer(table["image"])
    known = (rows >= 0) & (columns >= 0)
    blank.values[rows[known], columns[known]] = table[blank.metric].to_numpy(float)[known]
    blank.status[rows[known], columns[known]] = OK
    return blank

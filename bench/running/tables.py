"""From the cache to a run's tables of scores."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from bench.core.entry import Entry
from bench.reports.run import COLUMNS, PlannedImage

from .grid import Grid, Record
from .set_metrics import Pixels, SetScorer


def finished_images(grid: Grid, images: Sequence[PlannedImage]) -> list[PlannedImage]:
    """Those with an outcome in every cell, so that all explainers are compared on the same images."""

    def has_outcomes(key: str, image: PlannedImage) -> bool:
        outcome, scores = grid.records(key, image)
        return outcome is not None and None not in scores.values()

    return [image for image in images if all(has_outcomes(key, image) for _, _, key in grid.maps(image))]


def score_tables(
    grid: Grid, images: list[PlannedImage], set_metrics: Sequence[Entry], pixels: Pixels
) -> dict[str, pd.DataFrame]:
    """`scores`, `costs`, `curves` and `partners` of finished images."""
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in ("scores", "costs", "curves", "partners")}
    scorer = SetScorer(grid, pixels)
    for model in grid.models:
        for explainer in grid.manifest.explainers:
            scores: dict[str, dict[str, Any]] = defaultdict(dict)
            members, keys = [], []
            for image in images:
                key = grid.map_key(model, explainer, image)
                outcome, records = grid.records(key, image)
                assert outcome is not None
                if outcome["status"] == "ok":
                    members.append(image)
                    keys.append(key)
                    rows["costs"].append(
                        (model, explainer, image.image, outcome["seconds"], outcome["passes"])
                    )
                scores[image.image] = records | {metric.name: outcome for metric in set_metrics}
            for metric in set_metrics if members else ():
                for image, record in zip(members, scorer.scores(metric, model, members, keys), strict=True):
                    scores[image.image][metric.name] = record
            for name in grid.manifest.metrics:
                for image in images:
                    if name in scores[image.image]:
                        cell = (model, explainer, name, image.image)
                        _add(rows, cell, image, grid.predicted[model, image.image], scores[image.image][name])
    tables = {name: pd.DataFrame(content, columns=COLUMNS[name]) for name, content in rows.items()}
    tables["scores"] = tables["scores"].astype({"value": "float64"})
    return tables


def _add(
    rows: dict[str, list[tuple[Any, ...]]],
    cell: tuple[str, ...],
    image: PlannedImage,
    predicted: str,
    record: Record,
) -> None:
    outcome = (record.get("value"), record["status"], record["detail"])
    rows["scores"].append((*cell, image.group, image.label, predicted, *outcome))
    if record.get("curve"):
        rows["curves"].append((*cell, record["curve"]))
    if record.get("partner"):
        rows["partners"].append((*cell, record["partner"]))

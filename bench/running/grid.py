"""The cells of a run, with their keys and what the cache holds of them.

Keys chain: a score's includes its map's. Each map has one log in the cache, of its outcome and its scores.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from bench.core.cache import Cache
from bench.core.digest import digest
from bench.reports.run import EntryRecord, Manifest, PlannedImage
from bench.work.unit import Arrays, Job, Result

Record = dict[str, Any]


class Grid:
    def __init__(self, manifest: Manifest, predictions: pd.DataFrame, cache: Cache) -> None:
        self.manifest = manifest
        self.predictions = predictions
        self.cache = cache
        self.models = [name for name, model in manifest.models.items() if model.explained]
        self.image_metrics = {
            name: m for name, m in manifest.metrics.items() if m.declaration.scope == "image"
        }
        self.predicted: dict[tuple[str, str], str] = predictions.set_index(["model", "image"])[
            "predicted"
        ].to_dict()

    def target(self, model: str, image: PlannedImage) -> int:
        by_label = self.manifest.suite["target"] == "label"
        return self.manifest.classes.index(image.label if by_label else self.predicted[model, image.image])

    def map_key(self, model: str, explainer: str, image: PlannedImage) -> str:
        subject = digest(self.manifest.models[model].key, image.digest, self.target(model, image))
        return _chained(subject, self.manifest.explainers[explainer], image)

    def maps(self, image: PlannedImage) -> Iterator[tuple[str, str, str]]:
        """The model, explainer and key of each of an image's maps."""
        for model in self.models:
            for explainer in self.manifest.explainers:
                yield model, explainer, self.map_key(model, explainer, image)

    def arrays(self, map_key: str) -> Arrays | None:
        return self.cache.get_arrays("maps", map_key)

    def records(self, map_key: str, image: PlannedImage) -> tuple[Record | None, dict[str, Record | None]]:
        """The map's latest record, and each score's. Scores of a map that does not exist share its status."""
        log = dict(self.cache.logged_json("scores", map_key))
        outcome = log.get(map_key)
        if outcome and outcome["status"] != "ok":
            return outcome, dict.fromkeys(self.image_metrics, outcome)
        return outcome, {
            name: log.get(_chained(map_key, metric, image)) for name, metric in self.image_metrics.items()
        }

    def jobs(self, model: str, images: Sequence[PlannedImage]) -> list[Job]:
        """What is missing, damaged or failed. A failure is logged for this run's report, and never reused."""
        jobs = []
        for position, image in enumerate(images):
            for explainer in self.manifest.explainers:
                key = self.map_key(model, explainer, image)
                outcome, scores = self.records(key, image)
                if outcome and outcome["status"] in ("not_applicable", "undefined"):
                    continue
                stored = self.arrays(key) if _stands(outcome) else None
                missing = [name for name, record in scores.items() if not _stands(record)]
                if missing or stored is None:
                    metrics = {name: _chained(key, self.image_metrics[name], image) for name in missing}
                    jobs.append(Job(position, explainer, key, stored, metrics))
        return jobs

    def store(self, result: Result) -> None:
        if result.arrays is not None:
            self.cache.put_arrays("maps", result.key, result.arrays)
        self.cache.append_json("scores", result.map_key, [result.key, result.record])


def _stands(record: Record | None) -> bool:
    return record is not None and record["status"] != "failed"


def _chained(before: str, entry: EntryRecord, image: PlannedImage) -> str:
    needs = entry.declaration.needs
    masks = image.masks if "masks" in needs or "regions" in needs else None
    return digest(before, entry.key, masks, image.image if "ids" in needs else None)

"""Metrics over the maps of all finished images. They run last, in the driver, and ours need no torch."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from bench.core.digest import digest, seed_of
from bench.core.entry import Entry
from bench.core.needs import Members
from bench.reports.run import PlannedImage
from bench.work.scores import as_scores, score_of_error

from .grid import Grid, Record

Pixels = Callable[[Sequence[PlannedImage]], np.ndarray]
"""Images to float32 [n, C, H, W]."""


class SetScorer:
    def __init__(self, grid: Grid, pixels: Pixels) -> None:
        self.grid = grid
        self.pixels = pixels
        self._shared: dict[Hashable, Any] = {}

    def scores(
        self, metric: Entry, model: str, images: list[PlannedImage], map_keys: list[str]
    ) -> list[Record]:
        """A record for each of `images`, all of which have a map."""
        predicted = [self.grid.predicted[model, image.image] for image in images]
        described = [(image.image, image.group, image.label, image.digest) for image in images]
        key = digest(self.grid.manifest.metrics[metric.name].key, map_keys, described, predicted)
        if (stored := self.grid.cache.get_json("scores", key)) is not None:
            return stored

        ids, groups, labels, digests = (np.array(column) for column in zip(*described, strict=True))
        members = Members(
            ids,
            groups,
            labels,
            np.array(predicted),
            digests,
            maps=lambda positions: np.stack([self._map(map_keys[at]) for at in positions]),
            images=lambda positions: self.pixels([images[at] for at in positions]),
            shared=self._share,
        )
        try:
            scores = as_scores(self._call(metric, members), len(images))
        except (Exception, SystemExit) as error:  # The cell's boundary.
            scores = [score_of_error(error)] * len(images)
        records = [vars(score) for score in scores]
        if all(score.status != "failed" for score in scores):
            self.grid.cache.put_json("scores", key, records)
        return records

    def _call(self, metric: Entry, members: Members) -> Any:
        if metric.builtin:  # Ours draw nothing from the global generators, whose seeding imports torch.
            return metric.load()(members, **metric.options)
        import torch

        from bench.work.isolation import seeded

        declaration = metric.declaration
        seed = seed_of(self.grid.manifest.suite["seed"], declaration.stream or declaration.name)
        with seeded(seed, torch.device("cpu")):
            return metric.load()(members, **deepcopy(metric.options))

    def _map(self, key: str) -> np.ndarray:
        arrays = self.grid.arrays(key)
        if arrays is None:
            raise FileNotFoundError("a map has gone from the cache; run again")
        return arrays["maps"][0]

    def _share(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

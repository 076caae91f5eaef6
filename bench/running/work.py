"""Cutting the missing cells into units, and computing them in this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from bench.core import progress
from bench.core.budget import Budget
from bench.data.dataset import Dataset
from bench.fixtures.fixture import Fixture
from bench.suite.suite import Suite
from bench.work.allocator import keeping_memory
from bench.work.unit import Result, Sample, Setup, Unit

from .grid import Grid
from .manifest import background_rows

Executor = Callable[[Iterable[Unit]], Iterator[Result | int]]
"""Yields results in any order, and the number of a unit's images once that unit is done."""

# One image keeps a CPU's caches warm and its results exactly repeatable. A GPU needs more to hide the host.
_UNIT_IMAGES = {"cpu": 1, "cuda": 16}


@dataclass(frozen=True)
class Work:
    suite: Suite
    dataset: Dataset
    fixtures: dict[str, Fixture]
    grid: Grid
    rows: np.ndarray
    """The data set's row of each planned image."""

    def setup(self) -> Setup:
        suite, background = self.suite, None
        metrics = {name: suite.metrics[name] for name in self.grid.image_metrics}
        if any(
            "background" in entry.declaration.needs
            for entry in (*suite.explainers.values(), *metrics.values())
        ):
            rows = background_rows(self.dataset, suite.settings.seed)
            background = self.dataset.pixels(rows), self.dataset.labels(rows)
        return Setup(suite.explainers, metrics, suite.settings.seed, suite.settings.precision, background)

    def pending(self, positions: Sequence[int]) -> list[tuple[str, Sequence[int]]]:
        """The model and the planned images of each unit that has something to compute, in order."""
        size = self.suite.settings.batch_size or _UNIT_IMAGES[self.grid.manifest.device.partition(":")[0]]
        batches = [positions[at : at + size] for at in range(0, len(positions), size)]
        images = self.grid.manifest.images
        return [
            (model, batch)
            for batch in batches
            for model in self.grid.models
            if self.grid.jobs(model, [images[at] for at in batch])
        ]

    def unit(self, model: str, batch: Sequence[int]) -> Unit:
        images, rows = [self.grid.manifest.images[at] for at in batch], self.rows[list(batch)]
        samples = [
            Sample(image.image, pixels, self.grid.target(model, image), self.dataset.masks(row))
            for image, pixels, row in zip(images, self.dataset.pixels(rows), rows.tolist(), strict=True)
        ]
        return Unit(model, samples, self.grid.jobs(model, images))

    def here(self, units: Iterable[Unit]) -> Iterator[Result | int]:
        """The `Executor` that is this process."""
        from bench.work.worker import Worker

        device = self.grid.manifest.device
        worker = Worker(self.setup(), lambda name: self.fixtures[name].load(device), device)
        with keeping_memory():
            for unit, following in pairwise(chain(units, [None])):
                assert unit is not None
                worker.anticipate(unit)
                if following and device != "cpu":
                    worker.anticipate(following)
                yield from worker.run(unit)
                yield len(unit.samples)

    def compute(self, positions: Sequence[int], executor: Executor, budget: Budget) -> None:
        """Put every missing cell of these images in the cache."""
        pending = self.pending(positions)
        if not pending:
            progress.say("Every map and score is in the cache.")
            return
        total, maps, scores = len(positions) * len(self.grid.models), 0, 0
        with progress.task("Explaining", total, total - sum(len(batch) for _, batch in pending)) as advance:
            for result in executor(self.unit(*unit) for unit in pending):
                if isinstance(result, int):
                    advance(result)
                    continue
                self.grid.store(result)
                maps, scores = maps + (result.key == result.map_key), scores + (result.key != result.map_key)
                budget.check()
        progress.say(f"Computed {maps:,} maps and {scores:,} scores.")

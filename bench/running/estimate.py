"""`bench plan`: the grid, what is cached, and the time that a run would take."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import mean
from typing import TYPE_CHECKING

import pandas as pd

from bench.core.budget import Budget
from bench.core.cache import Cache
from bench.core.progress import clock
from bench.data.dataset import Dataset
from bench.fixtures.fixture import Fixture
from bench.fixtures.resolve import resolve_fixtures, stand_in, untrained
from bench.plugins import blaming
from bench.suite.suite import Suite

from .devices import choose_device
from .runner import Options, dataset_of, open_cache, work_of
from .work import Work

if TYPE_CHECKING:
    from bench.core.prepared import Prepared

_PROBE_SECONDS = 5
_LONG_UNIT_SECONDS = 45
"""Past this, a unit's imports and warm-up are too small a share to be worth timing a second one."""


def plan_lines(suite: Suite, options: Options) -> Iterator[str]:
    """Prepares the images, and trains nothing. The probe's maps and scores are thrown away."""
    start = time.perf_counter()
    device = choose_device(options.device)
    with open_cache(options) as cache, blaming(*(entry for entry, _ in suite.models)):
        dataset, rows = dataset_of(suite, cache)
        splits = ", ".join(
            f"{count:,} {split}" for split, count in dataset.table["split"].value_counts().items()
        )
        title = dataset.title + " (synthetic)" * dataset.synthetic
        yield f"Data: {title}; {len(dataset.classes)} classes; {splits}"
        loaded = time.perf_counter() - start

        training = untrained(suite.models, dataset, seed=suite.settings.seed, device=device, cache=cache)
        yield "Models: " + ", ".join(
            f"{entry.name} ({'to train' if entry.name in training else 'ready'})" for entry, _ in suite.models
        )
        yield f"Explainers: {', '.join(suite.explainers)}"
        yield f"Metrics: {', '.join(suite.metrics)}"

        work = work_of(
            suite, dataset, rows, _fixtures(suite, dataset, training, device, cache), device, cache
        )
        grid, images = work.grid, work.grid.manifest.images
        maps = len(grid.models) * len(suite.explainers) * len(rows)
        yield (
            f"Grid: {len(grid.models)} models x {len(suite.explainers)} explainers "
            f"x {len(suite.metrics)} metrics x {len(rows):,} images = {maps * len(suite.metrics):,} scores"
        )
        jobs = [
            (job.stored is None, len(job.metrics))
            for model in grid.models
            for image in images
            for job in grid.jobs(model, [image])
        ]
        scores = maps * len(grid.image_metrics)
        yield (
            f"Cached: {maps - sum(no_map for no_map, _ in jobs):,} of {maps:,} maps, and "
            f"{scores - sum(count for _, count in jobs):,} of {scores:,} scores of single images"
        )
        pending = work.pending(range(len(rows)))
        explaining = sum(
            _seconds(work, [unit for unit in pending if unit[0] == model]) for model in grid.models
        )
        yield (
            f"Expected time on {device}: {clock(loaded + sum(training.values()) + explaining)} "
            f"(training {clock(sum(training.values()))}, explaining {clock(explaining)})"
        )


def _fixtures(
    suite: Suite, dataset: Dataset, training: dict[str, float], device: str, cache: Cache
) -> list[Fixture]:
    """Models that are yet to be trained stand in with their first weights, and predict every label."""
    seed = suite.settings.seed
    ready = [model for model in suite.models if model[0].name not in training]
    guessed = pd.DataFrame({"predicted": dataset.table["label"], "probabilities": None})

    def load(name: str, device: str) -> "Prepared":
        return stand_in(name, suite.models, dataset, seed=seed, device=device, cache=cache)

    return resolve_fixtures(ready, dataset, seed=seed, device=device, cache=cache, budget=Budget()) + [
        Fixture(entry.name, "untrained", partial(load, entry.name), guessed, settings.explain)
        for entry, settings in suite.models
        if entry.name in training
    ]


def _seconds(work: Work, pending: list[tuple[str, Sequence[int]]]) -> float:
    """For one model's pending units, from the last few: a stopped run leaves its first one half done."""
    if not pending:
        return 0
    seconds, sizes, last = [], [], time.perf_counter()
    for result in work.here(work.unit(*unit) for unit in reversed(pending)):
        if isinstance(result, int):
            seconds.append(time.perf_counter() - last)
            sizes.append(result)
            last = time.perf_counter()
            if sum(seconds[1:]) > _PROBE_SECONDS or seconds[0] > _LONG_UNIT_SECONDS:
                break
    warm = slice(1 if len(seconds) > 1 else 0, None)
    left = sum(len(batch) for _, batch in pending) - sum(sizes)
    return sum(seconds) + left * mean(seconds[warm]) / mean(sizes[warm])

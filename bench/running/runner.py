"""The steps of a run, in order: images, models, maps and scores, and the run folder."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.core import BadInput, progress
from bench.core.budget import Budget, OutOfTime
from bench.core.cache import Cache
from bench.data.dataset import Dataset
from bench.data.load import load_dataset
from bench.data.selection import planned_rows
from bench.fixtures.fixture import Fixture
from bench.fixtures.resolve import resolve_fixtures
from bench.housekeeping import cache_folder
from bench.plugins import blaming
from bench.reports.folder import check_writable, file_name, intact_run, write_run
from bench.reports.run import Run
from bench.suite.suite import Suite

from .assemble import assemble
from .chance import near_chance
from .cluster import connect
from .devices import choose_device
from .export import export_maps
from .grid import Grid
from .manifest import manifest_of, predictions_of
from .shards import carry, positions_of
from .tables import finished_images
from .work import Work


@dataclass(frozen=True)
class Options:
    """How and where to run. None of it changes a score, but for the type of device."""

    out: Path | None = None
    cache: Path | None = None
    use_cache: bool = True
    device: str = "auto"
    budget: Budget = field(default_factory=Budget)
    shard: tuple[int, int] | None = None
    ray: str | None = None
    export_maps: Path | None = None
    command: str = ""


@dataclass(frozen=True)
class Outcome:
    run: Run
    interrupted: bool = False
    """By Ctrl-C, and not by the budget."""


def run_folder(suite: Suite, options: Options) -> Path:
    part = "-shard-{}-of-{}".format(*options.shard) if options.shard else ""
    return options.out or Path("runs", file_name(suite.settings.name) + part)


@contextmanager
def open_cache(options: Options) -> Iterator[Cache]:
    if options.use_cache:
        yield Cache(cache_folder(options.cache))
        return
    with TemporaryDirectory(prefix="bench-") as temporary:
        yield Cache(Path(temporary))


def dataset_of(suite: Suite, cache: Cache) -> tuple[Dataset, np.ndarray]:
    """The data set, and the rows to explain."""
    if suite.dataset is not None:
        return suite.dataset, np.arange(len(suite.dataset.table))
    with blaming(suite.data):
        dataset = load_dataset(suite.data, suite.data_settings, seed=suite.settings.seed, cache=cache)
    for note in dataset.notes:
        progress.say(f"Note: {note}")
    return dataset, planned_rows(dataset, suite.data_settings, suite.settings.seed)


def work_of(
    suite: Suite, dataset: Dataset, rows: np.ndarray, fixtures: list[Fixture], device: str, cache: Cache
) -> Work:
    grid = Grid(manifest_of(suite, dataset, rows, fixtures, device), predictions_of(dataset, fixtures), cache)
    return Work(suite, dataset, {fixture.name: fixture for fixture in fixtures}, grid, rows)


def prepare_work(suite: Suite, options: Options, cache: Cache, workers_device: str | None = None) -> Work:
    """Load the images, and build or train the models."""
    device = choose_device("auto" if workers_device and options.device == "cuda" else options.device)
    start = time.perf_counter()
    dataset, rows = dataset_of(suite, cache)
    loaded = time.perf_counter()
    with blaming(*(entry for entry, _ in suite.models)):
        fixtures = resolve_fixtures(
            suite.models,
            dataset,
            seed=suite.settings.seed,
            device=device,
            cache=cache,
            budget=options.budget,
            train=options.shard is None,
        )
    work = work_of(suite, dataset, rows, fixtures, workers_device or device, cache)
    manifest = work.grid.manifest
    manifest.shard, manifest.command = options.shard, options.command
    manifest.timings = {"images": loaded - start, "models": time.perf_counter() - loaded}
    predictions = work.grid.predictions
    manifest.warnings = near_chance(
        predictions[predictions["model"].isin(work.grid.models)], manifest.classes
    )
    for warning in manifest.warnings:
        progress.warn(warning)
    return work


def run_suite(suite: Suite, options: Options, folder: Path | None) -> Outcome:
    """Compute whatever is missing. With no `folder`, the run stays in memory and has no gallery."""
    if not any(settings.explain for _, settings in suite.models):
        raise BadInput(
            f"{suite.models[0][0].where}: every model has `explain: false`, so there is nothing to score. "
            "`bench train` only classifies"
        )
    if folder:
        check_writable(folder)
    with ExitStack() as stack:
        cache = stack.enter_context(open_cache(options))
        cluster = stack.enter_context(connect(options.ray, options.device)) if options.ray else None
        work = prepare_work(suite, options, cache, cluster.device if cluster else None)
        grid, manifest = work.grid, work.grid.manifest
        positions = positions_of(manifest)
        images = [manifest.images[at] for at in positions]

        if folder and options.use_cache and not (options.export_maps or options.shard):
            stored = intact_run(folder, manifest.key)
            if stored and not stored.manifest.partial and not (stored.scores["status"] == "failed").any():
                progress.say("Nothing has changed, so there is nothing to compute.")
                return Outcome(stored)

        start, interrupted = time.perf_counter(), False
        try:
            work.compute(positions, partial(cluster.execute, work) if cluster else work.here, options.budget)
        except KeyboardInterrupt as stop:
            interrupted = not isinstance(stop, OutOfTime)
            if not finished_images(grid, images):
                raise
            resuming = "; the same command goes on from here" if options.use_cache else ""
            progress.say(f"Stopped. Ranking the finished images{resuming}.")

        rows = dict(zip((image.image for image in manifest.images), work.rows.tolist(), strict=True))
        set_metrics = [entry for entry in suite.metrics.values() if entry.declaration.scope == "set"]
        run = assemble(
            grid,
            images,
            [] if options.shard else set_metrics,
            lambda some: work.dataset.pixels([rows[image.image] for image in some]),
            gallery=folder is not None,
        )
        run.manifest.timings["explaining"] = time.perf_counter() - start
        if folder:
            from bench.reports.render import render

            write_run(run, folder, partial(carry, work) if options.shard else partial(render, run))
        if options.export_maps:
            export_maps(grid, images, options.export_maps)
        return Outcome(run, interrupted)

"""A run in parts. A shard's folder carries its share of the cache, and a merge reads them all as one."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from bench import catalogue
from bench.core import BadInput
from bench.core.cache import Cache
from bench.core.entry import Entry
from bench.data.dataset import as_pixels
from bench.reports.folder import read_run
from bench.reports.run import Manifest, PlannedImage, Run
from bench.suite.entries import entry_of
from bench.suite.suite import Suite

from .assemble import assemble
from .grid import Grid
from .manifest import code_with_depends
from .work import Work

_CARRIED = "shard"


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadInput(f"--shard {text}: write it as I/N, with I from 1 to N")
    return int(match[1]), int(match[2])


def positions_of(manifest: Manifest) -> range:
    """Which of the planned images are this shard's, or all of them."""
    index, count = manifest.shard or (1, 1)
    return range(index - 1, len(manifest.images), count)


def carry(work: Work, folder: Path) -> None:
    """Put in a shard's folder the cells and the pixels that the merge needs."""
    carried, grid = Cache(folder / _CARRIED), work.grid
    for position in positions_of(grid.manifest):
        image = grid.manifest.images[position]
        carried.put_arrays("images", image.digest, {"image": work.dataset.images[work.rows[[position]]]})
        for _, _, key in grid.maps(image):
            for section in ("maps", "scores"):
                if grid.cache.path(section, key).exists():
                    carried.path(section, key).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(grid.cache.path(section, key), carried.path(section, key))


def merge(folders: Sequence[Path], suite: Suite | None = None) -> Run:
    """`suite` is needed only for a set metric that is a plug-in: a run folder alone never makes code run."""
    runs = [read_run(folder) for folder in folders]
    _check_complete(folders, [run.manifest for run in runs])
    first = runs[0].manifest
    timings = pd.DataFrame([run.manifest.timings for run in runs]).sum().to_dict()
    manifest = first.model_copy(update={"shard": None, "timings": timings})
    set_metrics = [
        _set_metric(first, name, suite) for name, m in first.metrics.items() if m.declaration.scope == "set"
    ]
    with TemporaryDirectory(prefix="bench-") as temporary:
        cache = Cache(Path(temporary))
        grid = Grid(manifest, _predictions(runs), cache)
        for folder, run in zip(folders, runs, strict=True):
            if positions_of(run.manifest):
                shutil.copytree(
                    folder / _CARRIED, cache.root, dirs_exist_ok=True, copy_function=shutil.copyfile
                )
                _check_carried(folder, run, grid)

        def pixels(images: Sequence[PlannedImage]) -> np.ndarray:
            stored = [cache.get_arrays("images", image.digest) or {} for image in images]
            return as_pixels(np.concatenate([arrays["image"] for arrays in stored]))

        return assemble(grid, manifest.images, set_metrics, pixels)


def _check_complete(folders: Sequence[Path], manifests: list[Manifest]) -> None:
    first, seen = manifests[0], dict[int, Path]()
    for folder, manifest in zip(folders, manifests, strict=True):
        if manifest.shard is None or first.shard is None:
            raise BadInput(f"{folder}: this run is not a shard, so it cannot be merged with others")
        index, count = manifest.shard
        if count != first.shard[1]:
            raise BadInput(f"{folder} is one of {count} shards, and {folders[0]} is one of {first.shard[1]}")
        if manifest.key != first.key:
            parts = ("models", "data", "images", "explainers", "metrics", "suite")
            differing = [part for part in parts if getattr(manifest, part) != getattr(first, part)] or [
                "versions"
            ]
            raise BadInput(
                f"{folder} and {folders[0]} are of different runs: their {', '.join(differing)} differ"
            )
        if index in seen:
            raise BadInput(f"shard {index}/{count} is given twice: {seen[index]} and {folder}")
        seen[index] = folder
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
        raise BadInput(f"{len(missing)} of the shards of {first.name} are missing: {', '.join(missing[:20])}")


def _check_carried(folder: Path, run: Run, grid: Grid) -> None:
    finished = set(run.scores["image"]) | set(run.table("costs")["image"])
    for image in (image for image in run.manifest.images if image.image in finished):
        sound = grid.cache.get("images", image.digest) is not None
        for _, _, key in grid.maps(image):
            outcome, scores = grid.records(key, image)
            sound = sound and outcome is not None and None not in scores.values()
            sound = sound and ((outcome or {})["status"] != "ok" or grid.arrays(key) is not None)
        if not sound:
            raise BadInput(f"{folder}: what it holds of {image.image} is damaged; run that shard again")


def _predictions(runs: list[Run]) -> pd.DataFrame:
    """A planned image's is that of the shard which explained it: machines differ by float noise."""
    frames = []
    for run in runs:
        table, own = (
            run.table("predictions"),
            [run.manifest.images[at].image for at in positions_of(run.manifest)],
        )
        frames.append(table[table["image"].isin(own)])
    return pd.concat([*frames, runs[0].table("predictions")]).drop_duplicates(["model", "image"]).sort_index()


def _set_metric(manifest: Manifest, name: str, suite: Suite | None) -> Entry:
    record = manifest.metrics[name]
    if record.use in catalogue.builtins("metric") | catalogue.quantus_names("metric"):
        return entry_of({**record.options, "use": record.use, "name": name}, "metric")
    if suite is None or name not in suite.metrics or code_with_depends(suite.metrics[name]) != record.code:
        raise BadInput(
            f"{name} is a plug-in that runs at the merge: add --suite, with the suite that the shards ran"
        )
    return suite.metrics[name]

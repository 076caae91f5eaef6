"""The record of what a run will do, whose keys cover all that can change a value."""

import platform
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from bench.core.digest import digest, path_digest
from bench.core.entry import Entry
from bench.data.dataset import Dataset
from bench.data.selection import lots
from bench.fixtures.fixture import Fixture
from bench.reports.run import COLUMNS, DataRecord, EntryRecord, Manifest, ModelRecord, PlannedImage
from bench.sources import package_digest, version_of
from bench.suite.suite import Suite

BACKGROUND_IMAGES = 100
_COMPUTE_LIBRARIES = ("torch", "numpy", "scipy", "skimage")
_OTHER_LIBRARIES = ("bench", "torchvision", "timm", "captum", "quantus", "shap", "pandas")


def compute_fingerprint() -> str:
    """Of our own compute code and its libraries. Whatever else an entry imports is in the entry's `code`."""
    return digest(package_digest("core", "work"), [version_of(name) for name in _COMPUTE_LIBRARIES])


def background_rows(dataset: Dataset, seed: int) -> np.ndarray:
    """Chosen by their pixels, so that neither the images' order nor their names matter."""
    rows = dataset.rows("train") if len(dataset.rows("train")) else np.arange(len(dataset.table))
    drawn = lots(dataset.table["digest"].iloc[rows].tolist(), seed, "background")
    return rows[np.argsort(drawn)[:BACKGROUND_IMAGES]]


def manifest_of(
    suite: Suite, dataset: Dataset, rows: np.ndarray, fixtures: Sequence[Fixture], device: str
) -> Manifest:
    settings, table = suite.settings, dataset.table
    common = digest(compute_fingerprint(), settings.seed, settings.precision, device.partition(":")[0])
    background = dataset.fingerprint(background_rows(dataset, settings.seed))

    def record(entry: Entry) -> EntryRecord:
        code, options = code_with_depends(entry), entry.plain_options()
        key = digest(common, code, options, background if "background" in entry.declaration.needs else None)
        return EntryRecord(
            use=entry.portable_use(), options=options, code=code, key=key, declaration=entry.declaration
        )

    resolved = suite.resolved()
    written = {model["name"]: model for model in resolved["models"]}
    counts = table.groupby(["split", "label"]).size()
    height, width, channels = dataset.images.shape[1:]
    manifest = Manifest(
        name=settings.name,
        key="",
        suite=resolved,
        classes=dataset.classes,
        data=DataRecord(
            use=suite.data.portable_use(),
            title=dataset.title,
            synthetic=dataset.synthetic,
            credit=dataset.credit,
            notes=dataset.notes,
            fingerprint=digest(
                dataset.classes,
                [table[column].tolist() for column in PlannedImage.model_fields],
                table["split"].tolist(),
            ),
            shape=(channels, height, width),
            counts={split: counts[split].to_dict() for split in table["split"].unique()},
        ),
        images=table.iloc[rows][list(PlannedImage.model_fields)].to_dict("records"),
        models={
            fixture.name: ModelRecord(
                use=written[fixture.name]["use"],
                options={
                    key: value for key, value in written[fixture.name].items() if key not in ("use", "name")
                },
                key=fixture.key,
                explained=fixture.explained,
                facts=fixture.facts,
            )
            for fixture in fixtures
        },
        explainers={name: record(entry) for name, entry in suite.explainers.items()},
        metrics={name: record(entry) for name, entry in suite.metrics.items()},
    )
    manifest.key = digest(manifest.model_dump(mode="json"), package_digest("running", "reports"))
    manifest.versions = {"python": platform.python_version()}
    manifest.versions |= {name: version_of(name) for name in (*_OTHER_LIBRARIES, *_COMPUTE_LIBRARIES)}
    manifest.device = device
    manifest.started = datetime.now(UTC).isoformat(timespec="seconds")
    return manifest


def code_with_depends(entry: Entry) -> str:
    return digest(entry.code, [path_digest(path) for path in entry.depends])


def predictions_of(dataset: Dataset, fixtures: Sequence[Fixture]) -> pd.DataFrame:
    frames = [
        dataset.table.join(fixture.predictions, how="inner").assign(model=fixture.name)
        for fixture in fixtures
    ]
    return pd.concat(frames, ignore_index=True)[COLUMNS["predictions"]]

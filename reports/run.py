"""A run in memory: all that a run folder records, and all that reports may use."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from pydantic import BaseModel

from bench.core import Declaration

FORMAT = 1

COLUMNS = {
    # A row for each model, explainer, metric and finished image. `value` is NaN where there is none.
    "scores": [
        "model",
        "explainer",
        "metric",
        "image",
        "group",
        "label",
        "predicted",
        "value",
        "status",
        "detail",
    ],
    # Every validation and test image, explained or not. `probabilities` follows the order of the classes.
    "predictions": ["model", "image", "group", "label", "split", "predicted", "probabilities"],
    "costs": ["model", "explainer", "image", "seconds", "passes"],
    # `curve` runs at even steps from nothing changed to all changed.
    "curves": ["model", "explainer", "metric", "image", "curve"],
    # The other image that decided a set metric's value.
    "partners": ["model", "explainer", "metric", "image", "partner"],
    # Spearman correlation of reduced maps, over images: each pair of explainers on one model, and each pair
    # of models under one explainer. Constant maps are left out.
    "agreement": ["model_a", "explainer_a", "model_b", "explainer_b", "n", "mean", "std"],
    # The gallery has the first planned images, and each class's most confident right and wrong prediction.
    "gallery/images": ["image", "jpeg"],
    # `values` is int8 bytes [height, width], where ±127 stands for ±`scale`.
    "gallery/maps": ["model", "explainer", "image", "height", "width", "scale", "values"],
}
"""The tables of a run. Each is stored as NAME.parquet."""


class PlannedImage(BaseModel):
    image: str
    group: str
    label: str
    digest: str
    masks: str


class DataRecord(BaseModel):
    use: str
    title: str
    synthetic: bool
    credit: str
    notes: list[str]
    fingerprint: str
    shape: tuple[int, int, int]
    """Channels, height, width."""
    counts: dict[str, dict[str, int]]
    """Images by split, then by class."""


class ModelRecord(BaseModel):
    use: str
    options: dict[str, Any]
    key: str
    """The fingerprint of its weights and code."""
    explained: bool = True
    facts: dict[str, Any] = {}


class EntryRecord(BaseModel):
    use: str
    options: dict[str, Any]
    code: str
    """The fingerprint of its own source and of the files that it depends on."""
    key: str
    """The fingerprint of all that its results depend on, but for the model and the image."""
    declaration: Declaration


class Manifest(BaseModel):
    """`run.json`. It holds no absolute path."""

    format: int = FORMAT
    name: str
    key: str
    """Equal for two runs that would write the same scores."""
    suite: dict[str, Any]
    """Resolved: `seed`, `target`, `data`, `gate`, `published` and the rest, with defaults filled in."""
    command: str = ""
    partial: bool = False
    """Some planned images were not finished, and have no scores."""
    shard: tuple[int, int] | None = None
    classes: list[str]
    data: DataRecord
    images: list[PlannedImage]
    models: dict[str, ModelRecord]
    explainers: dict[str, EntryRecord]
    metrics: dict[str, EntryRecord]
    warnings: list[str] = []
    versions: dict[str, str] = {}
    device: str = "cpu"
    started: str = ""
    timings: dict[str, float] = {}
    files: dict[str, int] = {}
    """Every other file that the harness wrote in the folder, with its size in bytes."""


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def table(self, name: str) -> pd.DataFrame:
        """One of `COLUMNS`; empty if the run has none, as a baseline has no gallery."""
        return self.tables[name] if name in self.tables else pd.DataFrame(columns=COLUMNS[name])

    @property
    def scores(self) -> pd.DataFrame:
        return self.table("scores")

"""A data set once it is decoded and split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bench.core.digest import digest

if TYPE_CHECKING:
    from .store import StoredImages

Rows = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame
    """A row for each image, indexed from 0. Every column is text:

    `image` (a unique id), `label`, `group`, `split` (train, validation or test), `digest` (of the decoded
    pixels) and `masks` (a digest of all the image's masks; empty if it has none).
    """
    classes: list[str]
    images: "np.ndarray | StoredImages"
    """[N, H, W, C]: uint8, or float32 in 0..1. Index it by rows, which is when stored images are read."""
    masks: Callable[[int], dict[str, np.ndarray]]
    """A row to its [H, W] bool masks: `mask` is the object, and others are regions such as `hair`."""
    title: str
    synthetic: bool = False
    credit: str = ""
    """Authors and licence."""
    notes: list[str] = field(default_factory=list)
    """Facts about this copy that a reader of the results should know, such as images that were skipped."""

    def pixels(self, rows: Rows) -> np.ndarray:
        """float32 [n, C, H, W] in 0..1."""
        return as_pixels(self.images[np.asarray(rows, dtype=np.int64)])

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.table["split"] == split)

    def labels(self, rows: Rows) -> np.ndarray:
        """Positions in `classes`."""
        return pd.Index(self.classes).get_indexer(self.table["label"].iloc[rows]).astype(np.int64)

    def fingerprint(self, rows: Rows) -> str:
        """A digest of these rows' pixels and labels, in order."""
        return digest(self.classes, self.table.iloc[rows][["digest", "label"]].to_numpy().tolist())


def as_pixels(stored: np.ndarray) -> np.ndarray:
    """Stored images [n, H, W, C] as float32 [n, C, H, W] in 0..1."""
    pixels = np.array(stored.transpose(0, 3, 1, 2), dtype=np.float32, order="C")
    if stored.dtype == np.uint8:
        pixels /= 255
    return pixels

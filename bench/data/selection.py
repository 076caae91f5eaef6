"""Seeded choices of images, which do not depend on the order of the files."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xxhash

from bench.core.digest import seed_of
from bench.core.errors import BadInput

from .dataset import Dataset
from .settings import DataSettings


def lots(names: Iterable[str], seed: int, purpose: str) -> np.ndarray:
    """A random number for each name, which other names do not change. Sorting by it shuffles."""
    salt = seed_of(seed, purpose)
    drawn = (xxhash.xxh3_64_intdigest(name.encode(errors="surrogateescape"), salt) for name in names)
    return np.fromiter(drawn, np.uint64)


def places(table: pd.DataFrame, seed: int, purpose: str) -> pd.Series:
    """Each image's place, from 0, in a shuffle of its class that takes every group once before any twice."""
    shuffled = table.iloc[np.argsort(lots(table["image"].tolist(), seed, purpose))]
    turn = shuffled.groupby(["label", "group"], sort=False).cumcount()
    return shuffled.iloc[np.argsort(turn.to_numpy(), kind="stable")].groupby("label", sort=False).cumcount()


def planned_rows(dataset: Dataset, settings: DataSettings, seed: int) -> np.ndarray:
    """The rows to explain, round-robin across classes. A higher `per_class` only adds to the end."""
    rows = dataset.rows(settings.evaluate_on)
    if not len(rows):
        raise BadInput(
            f"{dataset.title} has no {settings.evaluate_on} images; with `split: none` all are test images"
        )
    place = places(dataset.table.iloc[rows], seed, "explain")
    if settings.per_class is not None:
        place = place[place < settings.per_class]
    rows = place.index.to_numpy(np.int64)
    return rows[np.lexsort((dataset.labels(rows), place.to_numpy()))]

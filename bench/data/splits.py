"""Which images train, validate and test."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .files import endings
from .listing import Listing
from .problems import some
from .selection import lots
from .settings import DataSettings
from .tables import IMAGE_COLUMNS, read_table

SPLIT_COLUMNS = ("split", "set", "subset", "partition")
SPLITS = ("train", "validation", "test")
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def with_split_file(listing: Listing, path: Path, *, partial: bool) -> Listing:
    """The images that the file names, with their splits. A `partial` copy may lack some of them."""
    table = read_table(path)
    ids, given, problems = set(listing.ids), dict[str, str](), list(listing.problems)
    for line, name, split in zip(
        table.cells.index, table.column(*IMAGE_COLUMNS), table.column(*SPLIT_COLUMNS), strict=True
    ):
        image = name if name in ids else next((end for end in endings(name)[::-1] if end in ids), None)
        if image is None:
            problems += [] if partial else [f"{path}:{line}: the data has no image {name!r}"]
        elif image in given:
            problems.append(f"{path}:{line}: duplicate id {name!r}")
        else:
            given[image] = split
            if split.lower() not in SPLIT_WORDS:
                problems.append(f"{path}:{line}: {unknown_split(split)}")
    absent = [image for image in listing.ids if image not in given]
    notes = (
        [f"Left out {len(absent):,} images that {path.name} does not list: {some(absent)}."] if absent else []
    )
    splits = [SPLIT_WORDS.get(given.get(image, "").lower(), "test") for image in listing.ids]
    listing = replace(listing, splits=splits, problems=problems, notes=[*listing.notes, *notes])
    return listing.take([row for row, image in enumerate(listing.ids) if image in given])


def unknown_split(word: str) -> str:
    return f"the split is {word!r}, not train, validation or test"


def joined(names: Sequence[str], links: Iterable[str]) -> list[str]:
    """`names`, after all that are connected through equal `links` take the least of their names."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while name in parent:
            parent[name] = parent.get(parent[name], parent[name])
            name = parent[name]
        return name

    first: dict[str, str] = {}
    for name, link in zip(names, links, strict=True):
        if (other := first.setdefault(link, name)) != name and root(name) != root(other):
            least, most = sorted([root(name), root(other)])
            parent[most] = least
    return [root(name) for name in names]


def split(table: pd.DataFrame, settings: DataSettings, seed: int) -> tuple[pd.DataFrame, list[str]]:
    """`table` with its `split` column final and identical images in one group, and notes on any leak."""
    table = table.assign(group=joined(table["group"].tolist(), table["digest"].tolist()))
    notes = []
    if (copies := table["digest"].duplicated(keep=False)).any():
        notes.append(
            f"{copies.sum():,} images have an identical copy, with which they share a group and a split: "
            f"{some(table['image'][copies])}."
        )
    if settings.split == "none":
        return table.assign(split="test"), notes
    if "split" in table and settings.split not in ("grouped", "random"):
        # A model may have been trained on the given split already, so a copy of a training image is no test.
        side = table["split"].map(SPLITS.index).groupby(table["digest"]).transform("min")
        splits = np.take(SPLITS, side)
        if len(moved := table["image"][splits != table["split"]]):
            notes.append(f"Moved {len(moved):,} images to the split of an identical image: {some(moved)}.")
    else:
        splits = _drawn(table, settings, seed)
    table = table.assign(split=splits)
    return table, notes + _leaks(table)


def _drawn(table: pd.DataFrame, settings: DataSettings, seed: int) -> np.ndarray:
    by_image = settings.split == "random"
    units = np.array(
        joined(table["image"].tolist(), table["digest"].tolist()) if by_image else table["group"], object
    )
    labels = pd.factorize(table["label"], sort=True)[0]
    test = held_out(units, np.zeros_like(labels) if by_image else labels, settings.test_share, seed, "test")
    splits = np.where(test, "test", "train").astype(object)
    if settings.validation_share:
        rest = np.flatnonzero(~test)
        validation = held_out(units[rest], labels[rest], settings.validation_share, seed, "validation")
        splits[rest[validation]] = "validation"
    return splits


def held_out(groups: np.ndarray, labels: np.ndarray, share: float, seed: int, purpose: str) -> np.ndarray:
    """[N] bool: whole groups that hold about `share` of each class.

    The rarest class chooses first, since a group may hold several classes. A class with two groups or more
    to choose from has one on each side.
    """
    group_of = np.unique(lots(groups, seed, purpose), return_inverse=True)[1]
    taken, decided = np.zeros((2, len(groups)), bool)
    counts = np.bincount(labels)
    by_label = np.split(group_of[np.argsort(labels)], np.cumsum(counts))
    for label in np.argsort(counts, kind="stable"):
        members = by_label[label]
        shuffled, sizes = np.unique(members[~decided[members]], return_counts=True)
        held = taken[members].sum()
        count = np.sum(held + np.cumsum(sizes) - sizes / 2 <= share * len(members))
        trains = (decided[members] & ~taken[members]).any()
        taken[shuffled[: min(max(count, not held), len(shuffled) - (not trains))]] = True
        decided[shuffled] = True
    return taken[group_of]


def _leaks(table: pd.DataFrame) -> list[str]:
    sides = table[["group", "split"]].drop_duplicates()["group"]
    leaking = sides[sides.duplicated()].unique()
    if not len(leaking):
        return []
    return [f"The split puts {len(leaking):,} groups on two sides, which flatters a model: {some(leaking)}."]

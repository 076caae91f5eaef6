"""What a data function returns: which images there are, before any is decoded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

Source = str | Path | np.ndarray
"""A file, or pixels [H, W] or [H, W, C]: unsigned integers over their whole range, or floats in 0..1."""

OBJECT_MASK = "mask"


@dataclass(frozen=True)
class Generated:
    """An image that is made only if the cache lacks it."""

    key: str
    """Stands for this image and its masks. The harness adds the seed, and the function's code and options."""
    make: Callable[[], tuple[np.ndarray, Mapping[str, np.ndarray]]]
    """Returns the pixels, and the image's [H, W] masks by name. It is called from several threads."""


@dataclass(frozen=True)
class Listing:
    """Every sequence has an item for each image."""

    ids: Sequence[str]
    labels: Sequence[str]
    images: Sequence[Source | Generated | None]
    """None where the file was not found, which is an error unless the suite says `missing: skip`."""
    groups: Sequence[str] | None = None
    """An image whose group is empty is a group of its own."""
    splits: Sequence[str] | None = None
    """The data's own split, used unless the suite names another."""
    masks: Mapping[str, Sequence[Source | None]] = field(default_factory=dict)
    """By name: `mask` is the object, and others are regions such as `hair`."""
    classes: Sequence[str] | None = None
    """In the order of a model's outputs. The default is the labels, sorted."""
    title: str = ""
    credit: str = ""
    synthetic: bool = False
    notes: Sequence[str] = ()
    size: tuple[int, int] | None = None
    """Height and width where the suite gives none. The default is the first image's, within 224 pixels."""
    problems: Sequence[str] = ()
    """Faults found while listing. They join those found while decoding, in one error."""
    skip_conflicts: bool = False
    """Leave out identical images whose labels differ. It is for published data, which users cannot mend."""

    def take(self, rows: Sequence[int]) -> "Listing":
        """The listing of these images alone, in this order."""

        def pick(items: Sequence[Any] | None) -> Any:
            return None if items is None else [items[row] for row in rows]

        columns = {
            name: pick(getattr(self, name)) for name in ("ids", "labels", "images", "groups", "splits")
        }
        return replace(self, masks={name: pick(masks) for name, masks in self.masks.items()}, **columns)


def class_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels, sorted; by value if all are numbers, since label k is then a model's output k."""
    names = sorted(set(labels))
    return sorted(names, key=float) if all(name.removesuffix(".0").isdecimal() for name in names) else names

"""The listing of a data plug-in that returns plain rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from bench.core.errors import BadInput

from .decode import eight_bit, inside
from .files import ids_of, locate
from .listing import OBJECT_MASK, Listing, Source, class_order


def listing_of(result: object, name: str, folders: Sequence[Path]) -> Listing:
    """From a data frame or dicts with `image`, `label` and optionally `id`, `group`, `mask` and `split`.

    An image or mask is pixels or a path, which may be relative to one of `folders` or to the working folder.
    """
    rows: list[Any] = (
        result.to_dict("records")
        if isinstance(result, pd.DataFrame)
        else list(result)
        if isinstance(result, Iterable)
        else []
    )
    if not rows or not all(isinstance(row, Mapping) and row.keys() >= {"image", "label"} for row in rows):
        raise BadInput(f"{name} should return a data frame or a list of dicts, with `image` and `label`")
    folders = [*folders, Path.cwd()]

    def texts(key: str) -> list[str] | None:
        values = [row.get(key) for row in rows]
        if several := [value for value in values if math.prod(np.shape(value)) != 1]:
            raise BadInput(f"{name}: `{key}` is a name or a number, not {several[0]!r:.80}")
        return list(map(_text, values)) if any(key in row for row in rows) else None

    def image(value: Any) -> Source | None:
        if isinstance(value, str | Path):
            return locate(str(value), folders)
        return np.asarray(eight_bit(value) if isinstance(value, Image.Image) else value)

    def mask(value: Any) -> Source | None:
        if pd.api.types.is_scalar(value) and not _text(value):
            return None
        if isinstance(value, str | Path):
            return locate(str(value), folders) or value
        return inside(value) if isinstance(value, Image.Image) else np.asarray(value)

    numbers = (f"{number:07}" for number in range(len(rows)))
    names = [
        str(row["image"]) if isinstance(row["image"], str | Path) else number
        for row, number in zip(rows, numbers, strict=True)
    ]
    ids, labels = texts("id") or ids_of(names), texts("label") or []
    return Listing(
        ids=ids,
        labels=labels,
        images=[image(row["image"]) for row in rows],
        groups=texts("group"),
        splits=texts("split"),
        masks={OBJECT_MASK: [mask(row.get("mask")) for row in rows]},
        classes=class_order(labels),
        problems=[f"{name}: {id_} has no label" for id_, label in zip(ids, labels, strict=True) if not label],
    )


def _text(value: Any) -> str:
    value = value.item() if hasattr(value, "item") else value
    if pd.isna(value):
        return ""
    # pandas makes floats of a column of integers that has a gap.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)

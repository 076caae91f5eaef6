"""The user's images, labelled by a table."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal
from unicodedata import normalize

import pandas as pd

from bench.core import BadInput, SuitePath, dataset

from .files import Files, ids_of, is_image, locate, plain_name, stem
from .listing import OBJECT_MASK, Listing, class_order
from .problems import refuse, some
from .settings import DataSettings
from .splits import SPLIT_COLUMNS
from .tables import IMAGE_COLUMNS, Table, read_table

_USUAL = {
    "image": IMAGE_COLUMNS,
    "label": ("label", "class", "dx"),
    "group": ("group", "group_id", "patient_id", "patient", "lesion_id"),
    "mask": ("mask", "mask_path"),
    "split": SPLIT_COLUMNS,
}


@dataset(family="own", source="your files", needs=("root", "settings"))
def table(
    *,
    root: list[Path],
    settings: DataSettings,
    labels: SuitePath,
    groups: SuitePath | None = None,
    columns: dict[Literal["image", "label", "group", "mask", "split"], str] | None = None,
) -> Listing:
    """Your images, listed in a CSV with the columns image, label and optionally group, mask and split.

    `columns` maps these to the table's own headings. `groups` is a second table, of image and group.
    """
    rows = read_labels(labels, groups, {str(role): name for role, name in (columns or {}).items()})
    folders = [*root, labels.parent]
    problems = [
        f"{labels}:{line}: no {role}" for role in ("image", "label") for line in rows.index[rows[role] == ""]
    ]
    rows = rows[(rows["image"] != "") & (rows["label"] != "")]

    # A table of whole paths needs no search of the folders.
    @cache
    def files() -> Files:
        return Files(root or [labels.parent], settings.mask_folders().values())

    names = rows["mask"][rows["mask"] != ""] if "mask" in rows and not settings.masks else pd.Series()
    masks = {line: locate(name, folders) or files().image(name) for line, name in names.items()}
    # Searching by name alone would find `7.jpg`, the image, for the missing mask `7.png`.
    problems += [
        f"{labels}:{line}: the mask {name} is missing"
        for (line, name), path in zip(names.items(), masks.values(), strict=True)
        if path is None or (is_image(name) and Path(path).suffix.lower() != Path(name).suffix.lower())
    ]
    taken = set(masks.values())
    images = [locate(name, folders) or files().image(name, taken) for name in rows["image"]]
    problems += [
        f"{path}: it is listed as both an image and a mask" for path in images if path and path in taken
    ]
    if files.cache_info().currsize:
        problems += files().problems
    return Listing(
        ids=ids_of([path or name for path, name in zip(images, rows["image"], strict=True)]),
        labels=rows["label"].tolist(),
        images=images,
        groups=rows["group"].tolist() if "group" in rows else None,
        splits=rows["split"].tolist() if "split" in rows else None,
        masks={OBJECT_MASK: [masks.get(line) for line in rows.index]},
        classes=class_order(rows["label"]),
        title=labels.stem,
        problems=[*problems, *_near_twins(labels, set(rows["label"]), settings.classes or ())],
    )


def read_labels(path: Path, groups: Path | None, columns: Mapping[str, str]) -> pd.DataFrame:
    """The columns `image` and `label`, and any of `group`, `mask` and `split`, indexed by line."""
    key = [columns["image"]] if "image" in columns else IMAGE_COLUMNS
    source = read_table(path, key)
    found = {
        role: source.column(columns[role]) if role in columns else source.find(*names)
        for role, names in _USUAL.items()
        if not (role == "group" and groups)
    }
    rows = {role: column for role, column in found.items() if column is not None}
    if "label" not in rows:
        labels = source.one_hot(besides=[column.name for column in rows.values()])
        if labels is None:
            raise BadInput(
                f"{path}: none of the columns {some(source.cells.columns, 20)} is called label, and they are "
                "not one-hot; name the right one with `columns: {label: NAME}`"
            )
        rows["label"] = labels
    if groups:
        rows["group"] = _groups(rows["image"], read_table(groups, [*key, *IMAGE_COLUMNS]), key, columns)
    return pd.DataFrame(rows)


def _groups(images: pd.Series, source: Table, key: Sequence[str], columns: Mapping[str, str]) -> pd.Series:
    names = [columns["group"]] if "group" in columns else _USUAL["group"]
    listed = source.column(*key, *IMAGE_COLUMNS)
    # The tables may differ in whether they give folders, which matter only where file names repeat.
    name_of = stem if images.map(stem).is_unique else plain_name
    pairs = pd.DataFrame({"image": listed.map(name_of), "group": source.column(*names)}).drop_duplicates()
    twice = pairs["image"][pairs["image"].duplicated()]
    refuse(f"{source.path}:{line}: {image} is in two groups" for line, image in twice.items())
    groups = images.map(name_of).map(pairs.set_index("image")["group"])
    if groups.isna().any():
        raise BadInput(f"{source.path}: there is no row for {some(images[groups.isna()])}")
    return groups


def _near_twins(path: Path, labels: set[str], classes: Sequence[str]) -> Iterator[str]:
    first: dict[str, str] = {}
    for label in sorted(labels):
        twin = first.setdefault(
            " ".join(normalize("NFKC", label).casefold().split()).removesuffix(".0").rstrip("."), label
        )
        if twin != label and not {twin, label} <= set(classes):
            yield f"{path}: {twin!r} and {label!r} look like one label; if not, list both in data.classes"

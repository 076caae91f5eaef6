"""From a suite's `data` section to a `Dataset`: list, choose, decode, check, split."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.core.cache import Cache
from bench.core.digest import path_digest
from bench.core.entry import Entry
from bench.core.errors import BadInput, suggestion

from .dataset import Dataset
from .decode import Item, Recipe, natural_size
from .files import MAX_IMAGES, Files
from .listing import Generated, Listing
from .problems import refuse, some
from .rows import listing_of
from .selection import places
from .settings import DataSettings
from .splits import SPLIT_WORDS, split, unknown_split, with_split_file
from .store import Store, StoredImages

_DEFAULT_SIDE = 224
_UNDECODED = re.compile("[\udc80-\udcff]")
"""How Python holds the bytes of a file's name that are not UTF-8."""


def load_dataset(entry: Entry, settings: DataSettings, *, seed: int, cache: Cache) -> Dataset:
    """The images in the order of their ids. One `BadInput` lists all that is wrong with the files."""
    settings = settings.model_copy(update={"root": [root.resolve() for root in settings.root]})
    listing = _chosen(_listed(entry, settings, seed, cache), settings, seed)
    size = (settings.size[0], settings.size[1]) if settings.size else listing.size or _default_size(listing)
    recipe = Recipe(size, settings.preprocess, settings.channels == 1, settings.masks_drawn_on)
    scope: list[object] = [entry.use, [str(root) for root in settings.root]]
    if any(isinstance(image, Generated) for image in listing.images):
        scope += [seed, entry.code, entry.plain_options(), [path_digest(path) for path in entry.depends]]
    store = Store(_items(listing), recipe, scope, cache)

    colour = settings.channels == 3 or any(record and record.channels == 3 for record in store.records)
    table = _table(listing).assign(
        digest=[record and (record.colour_digest if colour else record.digest) for record in store.records],
        masks=[record and record.masks_digest for record in store.records],
    )
    conflicts = _conflicting_copies(table)
    refuse([*listing.problems, *store.problems, *(() if listing.skip_conflicts else _described(conflicts))])
    if len(conflicts):
        note = f"Left out {len(conflicts):,} images that have an identical copy with another label"
        listing = _noting(listing, notes=[f"{note}: {some(conflicts['image'])}."])
        table = table.drop(conflicts.index)
        store = Store([store.items[row] for row in table.index], recipe, scope, cache)
        table = table.reset_index(drop=True)
    if table.empty:
        raise BadInput(f"{listing.title}: there are no images")

    table, leaks = split(table, settings, seed)
    images = StoredImages(store, 3 if colour else 1)
    return Dataset(
        table=table[["image", "label", "group", "split", "digest", "masks"]],
        classes=list(listing.classes or ()),
        images=images,
        masks=images.masks,
        title=listing.title,
        synthetic=listing.synthetic,
        credit=listing.credit,
        notes=[*listing.notes, *leaks],
    )


def _listed(entry: Entry, settings: DataSettings, seed: int, cache: Cache) -> Listing:
    offered = {
        "root": settings.root,
        "size": settings.size,
        "seed": seed,
        "cache": cache,
        "settings": settings,
    }
    listing = entry.load()(**entry.options, **{need: offered[need] for need in entry.declaration.needs})
    if not isinstance(listing, Listing):
        listing = listing_of(listing, entry.use, [*settings.root, *(file.parent for file in entry.files[:1])])
    if len(listing.ids) > MAX_IMAGES:
        raise BadInput(f"{entry.use} lists {len(listing.ids):,} images; the limit is {MAX_IMAGES:,}")
    listing = replace(listing, title=listing.title or entry.name)
    names = map(str, [listing.title, *(root.name for root in settings.root), *listing.ids, *listing.labels])
    refuse(
        f"{name!a}: this name is not UTF-8; rename the file or folder"
        for name in filter(_UNDECODED.search, names)
    )
    return listing.take(sorted(range(len(listing.ids)), key=listing.ids.__getitem__))


def _chosen(listing: Listing, settings: DataSettings, seed: int) -> Listing:
    """The images that the suite asks for, with the masks and the split that it names."""
    classes = settings.classes or listing.classes or sorted(set(listing.labels))
    listing = _noting(replace(listing, classes=classes), problems=list(_duplicate_ids(listing)))
    if isinstance(settings.split, Path):
        listing = with_split_file(listing, settings.split, partial=settings.missing == "skip")
    listing = _present(_of_classes(listing, classes), skip=settings.missing == "skip")
    if settings.split is None and listing.splits is not None:
        listing = _with_own_split(listing)
    if settings.limit is not None:
        place = places(_table(listing), seed, "limit")
        rows = sorted(place.index[place < settings.limit])
        note = f"Used {len(rows):,} of {len(place):,} images: at most {settings.limit:,} a class."
        listing = _noting(listing.take(rows), notes=[note] if len(rows) < len(place) else [])
    for name, folder in settings.mask_folders().items():
        listing = _with_masks(listing, name, folder)
    return listing


def _noting(listing: Listing, *, notes: Sequence[str] = (), problems: Sequence[str] = ()) -> Listing:
    return replace(listing, notes=[*listing.notes, *notes], problems=[*listing.problems, *problems])


def _duplicate_ids(listing: Listing) -> Iterator[str]:
    labels = defaultdict(list)
    for image, label in zip(listing.ids, listing.labels, strict=True):
        labels[image].append(label)
    for image, given in labels.items():
        if len(set(given)) > 1:
            yield f"{image}: duplicate id, with the conflicting labels {some(sorted(set(given)))}"
        elif len(given) > 1:
            yield f"{image}: duplicate id, listed {len(given)} times"


def _of_classes(listing: Listing, classes: Sequence[str]) -> Listing:
    labels = set(listing.labels)
    others = labels - set(classes)
    if not others:
        return listing
    # A model may know classes that these images lack. With labels left over too, it is a misspelling.
    unknown = [name for name in classes if name not in labels]
    kept = listing.take([row for row, label in enumerate(listing.labels) if label not in others])
    return _noting(
        kept,
        notes=[
            f"Left out {len(listing.ids) - len(kept.ids):,} images of other classes: {some(sorted(others))}."
        ],
        problems=[
            f"data.classes: no image has the label {name!r}{suggestion(name, others)}" for name in unknown
        ],
    )


def _present(listing: Listing, *, skip: bool) -> Listing:
    absent = [image for image, source in zip(listing.ids, listing.images, strict=True) if source is None]
    if not absent:
        return listing
    kept = listing.take([row for row, source in enumerate(listing.images) if source is not None])
    if not kept.ids:
        return _noting(
            kept, problems=[f"{listing.title}: every image is missing ({some(absent)}); check data.root"]
        )
    if skip:
        return _noting(
            kept, notes=[f"Skipped {len(absent):,} of {len(listing.ids):,} images, which are missing."]
        )
    missing = f"{len(absent):,} missing files (`missing: skip` goes on without them): {some(absent, 200)}"
    return _noting(kept, problems=[missing])


def _with_own_split(listing: Listing) -> Listing:
    words = dict(zip(listing.ids, listing.splits or (), strict=True))
    return _noting(
        replace(listing, splits=[SPLIT_WORDS.get(word.lower(), word) for word in listing.splits or ()]),
        problems=[
            f"{image}: {unknown_split(word)}"
            for image, word in words.items()
            if word.lower() not in SPLIT_WORDS
        ],
    )


def _with_masks(listing: Listing, name: str, folder: Path) -> Listing:
    files = Files([folder])
    for suffix in (f"_{name}", "_mask", "_segmentation", ""):
        if any(masks := [files.image(image + suffix) for image in listing.ids]):
            break
    else:
        files.problems.append(f"{folder}: no file is named as an image is ({some(listing.ids, 2)})")
    return _noting(replace(listing, masks={**listing.masks, name: masks}), problems=files.problems)


def _items(listing: Listing) -> list[Item]:
    return [
        Item(
            id_,
            image,
            {name: mask for name, masks in listing.masks.items() if (mask := masks[row]) is not None},
        )
        for row, (id_, image) in enumerate(zip(listing.ids, listing.images, strict=True))
        if image is not None
    ]


def _default_size(listing: Listing) -> tuple[int, int]:
    for item in _items(listing):
        with suppress(BadInput):  # Decoding reports it, with all the others.
            height, width = natural_size(item)
            scale = min(1, _DEFAULT_SIDE / max(height, width))
            return max(1, round(height * scale)), max(1, round(width * scale))
    return _DEFAULT_SIDE, _DEFAULT_SIDE


def _table(listing: Listing) -> pd.DataFrame:
    # An image without a group must not join the group whose name happens to be its id.
    named = set(listing.groups or ())
    groups = [
        group or (f"image {image}" if image in named else image)
        for image, group in zip(listing.ids, listing.groups or listing.ids, strict=True)
    ]
    table = pd.DataFrame({"image": listing.ids, "label": listing.labels, "group": groups}, dtype=str)
    return table if listing.splits is None else table.assign(split=listing.splits)


def _conflicting_copies(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose pixels also stand under another id and label."""
    copies = table[table["digest"].duplicated(keep=False) & table["digest"].notna()]
    kinds = copies.groupby("digest")[["image", "label"]].transform("nunique")
    return copies[(kinds > 1).all(axis="columns")]


def _described(conflicts: pd.DataFrame) -> Iterator[str]:
    for _, copies in conflicts.groupby("digest"):
        named = copies["image"] + " (" + copies["label"] + ")"
        yield f"identical images have conflicting labels: {some(named)}"

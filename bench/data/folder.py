"""The user's images, in a folder for each class."""

import unicodedata
from collections import Counter
from pathlib import Path

from bench.core import BadInput, dataset

from .files import ids_of, is_image, walk
from .listing import Listing
from .problems import some
from .settings import DataSettings
from .splits import SPLIT_WORDS


@dataset(family="own", source="your files", needs=("root", "settings"))
def folder(*, root: list[Path], settings: DataSettings) -> Listing:
    """Your images as root/<class>/<image>, or as root/<split>/<class>/<image>."""
    if not root:
        raise BadInput("`folder` data needs data.root, or --data, to name the folder of class folders")
    images, skipped = {}, Counter[str]()
    for top in root:
        for path in walk(top, settings.mask_folders().values()):
            parts = (
                unicodedata.normalize("NFC", path.removeprefix(str(top))).replace("\\", "/").split("/")[1:]
            )
            if is_image(path) and len(parts) > 1:
                images[path] = parts
            elif len(parts) > 1 or is_image(path):
                skipped[
                    "images outside a class folder" if is_image(path) else f"{Path(path).suffix} files"
                ] += 1
    if not images:
        raise BadInput(
            f"{some(map(str, root))}: found no JPEG, PNG, TIFF, BMP or WebP image as <class>/<image>; "
            "for images that a CSV labels, use `table` data"
        )
    split = all(len(parts) > 2 and parts[0].lower() in SPLIT_WORDS for parts in images.values())
    if not split and (tops := {parts[0] for parts in images.values()}) >= {"train", "test"}:
        raise BadInput(f"{root[0]}: {some(sorted(tops))} are not all splits that hold class folders")
    return Listing(
        ids=ids_of(list(images)),
        labels=[parts[1 if split else 0] for parts in images.values()],
        images=list(images),
        splits=[parts[0] for parts in images.values()] if split else None,
        title=root[0].name,
        notes=[f"Left out {count:,} {kind}." for kind, count in skipped.items()],
    )

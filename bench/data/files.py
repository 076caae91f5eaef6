"""Finding image files under the user's folders, by the names that tables give them."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from bench.core.errors import BadInput

from .problems import some

IMAGE_EXTENSIONS = {"jpg", "jpeg", "jfif", "png", "tif", "tiff", "bmp", "webp"}
MAX_IMAGES = 1_000_000


def plain_name(name: str) -> str:
    """A file name or path as ids are written: forward slashes, composed accents and no image extension."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
    stem, dot, extension = name.rpartition(".")
    return stem if dot and extension.lower() in IMAGE_EXTENSIONS else name


def stem(name: str) -> str:
    return plain_name(name).rpartition("/")[2]


def walk(root: Path, besides: Collection[Path] = ()) -> Iterator[str]:
    """Every file below `root`, in order, without the hidden ones that operating systems and archives add."""
    if not root.is_dir():
        raise BadInput(f"{root}: no such folder")
    return _walk(str(root), frozenset(map(os.path.realpath, [root, *besides])))


def _walk(folder: str, barred: frozenset[str]) -> Iterator[str]:
    # A data set has too many files to make a Path of each.
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".") and entry.name != "__MACOSX"]
    for entry in sorted(visible, key=lambda entry: entry.name):
        if not entry.is_dir():
            yield entry.path
        elif (real := os.path.realpath(entry.path)) not in barred:
            yield from _walk(entry.path, barred | {real})


def is_image(path: str) -> bool:
    return path.rpartition(".")[2].lower() in IMAGE_EXTENSIONS


class Files:
    """The files under some folders."""

    def __init__(self, roots: Sequence[Path], besides: Collection[Path] = ()) -> None:
        self.problems: list[str] = []
        """Names that `image` found to fit several files. Pass them on in the listing."""
        self._others: list[str] = []
        # A file is filed under its name, then under its folder and name, and so on up to the root.
        self._images: dict[str, list[str]] = defaultdict(list)
        for root in roots:
            start = len(str(root)) - len(root.name)
            for count, path in enumerate(walk(root, besides)):
                if count >= MAX_IMAGES:
                    raise BadInput(f"{root}: the limit is {MAX_IMAGES:,} files in a folder")
                if is_image(path):
                    for ending in endings(path[start:]):
                        self._images[ending].append(path)
                else:
                    self._others.append(path)

    def named(self, *names: str) -> Path | None:
        """The file, other than an image, with the first of these names that one has, in any letter case."""
        by_name = {Path(path).name.casefold(): path for path in reversed(self._others)}
        return next((Path(by_name[name.casefold()]) for name in names if name.casefold() in by_name), None)

    def image(self, name: str, besides: Container[object] = ()) -> str | None:
        """The image called `name`, which may have an extension and as many of its folders as it needs."""
        paths = [path for path in self._images.get(plain_name(name), ()) if path not in besides]
        if not paths:
            return None
        if len(paths) > 1:
            paths = [path for path in paths if path.endswith(name)] or paths
            # Kaggle's copies repeat folders in lower case.
            if len({path.casefold() for path in paths}) > 1:
                self.problems.append(f"{name}: duplicate id, which fits {some(paths)}")
        return paths[0]


def locate(name: str, folders: Sequence[Path]) -> str | None:
    """The image file at this path, which may be relative to one of the folders."""
    paths = (os.path.join(folder, name.replace("\\", "/")) for folder in folders)  # noqa: PTH118
    return next(map(os.path.normpath, filter(os.path.isfile, paths)), None) if is_image(name) else None


def ids_of(paths: Sequence[str]) -> list[str]:
    """File names without their extensions, and with as many folders as tell them from the others."""
    names = [plain_name(path) for path in paths]
    ids: dict[str, str] = {}
    unsettled, depth = set(names), 1
    while unsettled:
        ends = {name: "/".join(name.split("/")[-depth:]) for name in unsettled}
        uses = Counter(ends.values())
        ids |= ends
        unsettled, depth = {name for name, end in ends.items() if uses[end] > 1}, depth + 1
    return [ids[name] for name in names]


def endings(path: str) -> list[str]:
    """`a/b/c.png` gives `c`, `b/c` and `a/b/c`."""
    folder, _, name = plain_name(path).rpartition("/")
    return [start + name for start in _starts(folder)]


@lru_cache
def _starts(folder: str) -> list[str]:
    return list(
        accumulate(folder.split("/")[::-1] if folder else [], lambda end, part: f"{part}/{end}", initial="")
    )

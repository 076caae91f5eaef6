"""Decoded images in the cache: written once into packs, and checked whenever they are read.

A pack is a file of images end to end, each followed by its masks at one bit a pixel. An index, which gains
a line with each pack, says where each is by the identity of its source files. So only new and changed files
are ever decoded.
"""

import math
import mmap
import os
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import PIL
import xxhash

from bench.core import progress
from bench.core.atomic import replacing
from bench.core.cache import Cache
from bench.core.digest import array_digest, digest, path_digest
from bench.core.entry import plain
from bench.core.errors import BadInput

from .decode import Item, Recipe, decode
from .listing import Generated, Source

_THREADS = min(os.cpu_count() or 1, 16)
_SECONDS_A_PACK = 20
"""The most work that a crash, or a damaged pack, can lose."""


class Record(NamedTuple):
    pack: str
    start: int
    length: int
    checksum: int
    channels: int
    digest: str
    colour_digest: str
    """The digest of a grey image once it is repeated over three channels."""
    masks: list[str]
    masks_digest: str


class Store:
    def __init__(self, items: Sequence[Item], recipe: Recipe, scope: object, cache: Cache) -> None:
        """Stores of one recipe and `scope` share their images."""
        self.items, self.recipe, self._cache = items, recipe, cache
        self._key = digest(scope, plain(vars(recipe)), _code(recipe))
        self._stamps = [_stamp(item) for item in items]
        self.records: list[Record | None] = []
        self.problems = self._fill()
        """The files that could not be decoded, whose records are None."""

    def read(self, row: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """An item's uint8 [H, W, C] pixels and [H, W] bool masks."""
        record = self.record(row)
        content = np.frombuffer(self._intact(record) or self._rebuilt(row), np.uint8)
        area = math.prod(self.recipe.size)
        pixels, bits = np.split(content, [area * record.channels])
        masks = np.unpackbits(bits, count=area * len(record.masks)).view(bool).reshape(-1, *self.recipe.size)
        return pixels.reshape(*self.recipe.size, -1), dict(zip(record.masks, masks, strict=True))

    def record(self, row: int) -> Record:
        record = self.records[row]
        assert record is not None
        return record

    def _pack(self, name: str) -> Path:
        return self._cache.path("images", name)

    def _intact(self, record: Record) -> bytes | None:
        # Mapping the pack for one read keeps it out of resident memory, and safe from later truncation.
        with (
            suppress(FileNotFoundError, ValueError),  # ValueError is an empty file.
            self._pack(record.pack).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pack,
        ):
            content = pack[record.start : record.start + record.length]
            if xxhash.xxh3_64_intdigest(content) == record.checksum:
                return content
        return None

    def _rebuilt(self, row: int) -> bytes:
        before = self.records
        self._pack(self.record(row).pack).unlink(missing_ok=True)
        self._fill()
        for item, old, new in zip(self.items, before, self.records, strict=True):
            if old and (new is None or new.checksum != old.checksum):
                self.records = before
                # What was just stored is filed under the stamps of the files as they were.
                self._cache.path("images", self._key).unlink(missing_ok=True)
                raise BadInput(f"{item.id}: its files changed during the run; run the command again")
        content = self._intact(self.record(row))
        if content is None:
            raise OSError(f"{self._pack(self.record(row).pack)} does not hold what was just written to it")
        return content

    def _index(self) -> dict[str, Record]:
        lines = self._cache.logged_json("images", self._key)
        records = {stamp: Record(*fields) for line in lines for stamp, fields in line}
        packs = {name for name in {record.pack for record in records.values()} if self._pack(name).exists()}
        return {stamp: record for stamp, record in records.items() if record.pack in packs}

    def _fill(self) -> list[str]:
        """Decode what the cache lacks."""
        index, problems = self._index(), list[str]()
        if not index.keys() >= set(self._stamps):
            with self._cache.lock(self._key, "preparing the same images"):
                index = self._index()
                rows = [row for row, stamp in enumerate(self._stamps) if stamp not in index]
                with closing(self._decoded(rows, problems)) as decoded:
                    for first in decoded:
                        written = self._write(chain([first], decoded))
                        self._cache.append_json("images", self._key, list(written.items()))
                        index |= written
        self.records = [index.get(stamp) for stamp in self._stamps]
        return problems

    def _decoded(
        self, rows: list[int], problems: list[str]
    ) -> Generator[tuple[str, bytes, Record], None, None]:
        """In order, from threads that keep only a few images ahead of the writer."""
        with (
            progress.task("Preparing images", len(rows)) as advance,
            # Pillow warns of large images and odd metadata, which `decode` refuses or does without.
            warnings.catch_warnings(),
            ThreadPoolExecutor(_THREADS) as threads,
        ):
            warnings.filterwarnings("ignore", module="PIL")
            submitted = ((row, threads.submit(_packed, self.items[row], self.recipe)) for row in rows)
            pending = deque(islice(submitted, 4 * _THREADS))
            while pending:
                pending.extend(islice(submitted, 1))
                row, future = pending.popleft()
                try:
                    yield self._stamps[row], *future.result()
                except BadInput as error:
                    problems.extend(str(error).splitlines())
                advance(1)

    def _write(self, decoded: Iterator[tuple[str, bytes, Record]]) -> dict[str, Record]:
        """One new pack. It is written, not mapped, because a full disk would kill a mapping's writer."""
        name, records = uuid4().hex, {}
        deadline = time.monotonic() + _SECONDS_A_PACK
        with replacing(self._pack(name)) as draft, draft.open("wb") as file:
            for stamp, content, record in decoded:
                records[stamp] = record._replace(pack=name, start=file.tell())
                file.write(content)
                if time.monotonic() > deadline:
                    break
        return records


class StoredImages:
    """A store's images as a read-only uint8 array [N, H, W, C]. Indexing reads only the rows asked for."""

    dtype = np.dtype(np.uint8)
    ndim = 4

    def __init__(self, store: Store, channels: int) -> None:
        self._store = store
        self.shape = (len(store.items), *store.recipe.size, channels)
        self.nbytes = math.prod(self.shape)
        self._rows = np.arange(len(store.items))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        rows = self._rows[first]
        images = np.empty((rows.size, *self.shape[1:]), self.dtype)
        for image, row in zip(images, rows.ravel().tolist(), strict=True):
            image[:] = self._store.read(row)[0]
        return images.reshape(*rows.shape, *self.shape[1:])[(slice(None),) * rows.ndim + tuple(rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def masks(self, row: int) -> dict[str, np.ndarray]:
        return self._store.read(row)[1]


def _packed(item: Item, recipe: Recipe) -> tuple[bytes, Record]:
    """The item as a pack holds it, and its record but for its place."""
    pixels, masks = decode(item, recipe)
    bits = np.packbits(np.array(list(masks.values()), dtype=bool))
    content = pixels.tobytes() + bits.tobytes()
    own = array_digest(pixels)
    return content, Record(
        pack="",
        start=0,
        length=len(content),
        checksum=xxhash.xxh3_64_intdigest(content),
        channels=pixels.shape[2],
        digest=own,
        colour_digest=array_digest(pixels.repeat(3, axis=2)) if pixels.shape[2] == 1 else own,
        masks=list(masks),
        masks_digest=digest(list(masks), array_digest(bits)) if masks else "",
    )


def _stamp(item: Item) -> str:
    parts = [_identity(item.image), *((name, _identity(mask)) for name, mask in item.masks.items())]
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def _identity(source: Source | Generated) -> object:
    if isinstance(source, Generated):
        return source.key
    if isinstance(source, np.ndarray):
        return array_digest(source)
    try:
        status = os.stat(source)  # noqa: PTH116
    except OSError:
        return None  # Decoding names the cause.
    # Copying tools restore mtime, but nothing can restore ctime.
    return str(source), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _code(recipe: Recipe) -> list[str]:
    """Digests and versions of the code that decides the pixels."""
    here = Path(__file__)
    files, libraries = [here, here.with_name("decode.py")], []
    if recipe.steps:
        files += [*sorted(here.parent.glob("preprocess*.py")), here.parents[1] / "core" / "regions.py"]
        libraries = ["scipy", "scikit-image"]
    return [*map(path_digest, files), PIL.__version__, *map(version, libraries)]

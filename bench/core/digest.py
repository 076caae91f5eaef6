"""Content hashes, from which cache keys and seeds are made."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

if TYPE_CHECKING:
    import numpy as np


def digest(*parts: object) -> str:
    """32 hex digits for values that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())


def array_digest(array: np.ndarray) -> str:
    return digest(array.shape, str(array.dtype), xxhash.xxh3_128_hexdigest(array.tobytes()))


def path_digest(path: Path) -> str:
    """The content of a file, or the names and content of all the files in a folder."""
    if path.is_dir():
        return digest([(child.name, path_digest(child)) for child in sorted(path.iterdir())])
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def seed_of(*parts: object) -> int:
    """A 63-bit seed for values that JSON can hold."""
    return int(digest(*parts), 16) >> 65

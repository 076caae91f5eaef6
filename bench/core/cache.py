"""The content-addressed store. A damaged entry reads as a missing one, and is then computed again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
import xxhash
from filelock import FileLock, Timeout

from . import progress
from .atomic import naming, replacing

Section = Literal[
    "downloads", "images", "weights", "checkpoints", "features", "predictions", "maps", "scores"
]
_CHECKSUM_BYTES = 16


def _checksum(key: str, content: bytes) -> bytes:
    state = xxhash.xxh3_128(key.encode())
    state.update(content)
    return state.digest()


@dataclass(frozen=True)
class Cache:
    """One file for each entry, written by rename, so that runs can share it on any file system."""

    root: Path

    def folder(self, section: Section) -> Path:
        """For a section whose files have a format of their own. Their writer checks their integrity."""
        return self.root / section

    def path(self, section: Section, key: str) -> Path:
        return self.root.joinpath(section, key[:2], key)

    def get(self, section: Section, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            stored = self.path(section, key).read_bytes()
            content = stored[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] == _checksum(key, content):
                return content
        return None

    def put(self, section: Section, key: str, content: bytes) -> None:
        with replacing(self.path(section, key)) as draft:
            draft.write_bytes(_checksum(key, content) + content)

    def get_json(self, section: Section, key: str) -> Any:
        content = self.get(section, key)
        return None if content is None else json.loads(content)

    def put_json(self, section: Section, key: str, value: object) -> None:
        self.put(section, key, json.dumps(value).encode())

    def get_arrays(self, section: Section, key: str) -> dict[str, np.ndarray] | None:
        content = self.get(section, key)
        return None if content is None else safetensors.numpy.load(content)

    def put_arrays(self, section: Section, key: str, arrays: dict[str, np.ndarray]) -> None:
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        self.put(section, key, safetensors.numpy.save(contiguous))

    def append_json(self, section: Section, key: str, value: object) -> None:
        """Add to a log. One appending write needs no lock, and a torn line fails its checksum."""
        content = json.dumps(value).encode()
        path = self.path(section, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with naming(path), path.open("ab") as log:
            log.write(b"\n" + _checksum(key, content).hex().encode() + content)

    def logged_json(self, section: Section, key: str) -> list[Any]:
        with suppress(FileNotFoundError):
            cut = 2 * _CHECKSUM_BYTES
            lines = self.path(section, key).read_bytes().split(b"\n")
            sound = (line[cut:] for line in lines if line[:cut] == _checksum(key, line[cut:]).hex().encode())
            return [json.loads(content) for content in sound]
        return []

    @contextmanager
    def lock(self, key: str, work: str) -> Iterator[None]:
        """Let one process at a time do long `work`. Look in the cache again once inside."""
        lock = FileLock(self.root / "locks" / key)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress.say(f"Waiting for another run that is {work}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

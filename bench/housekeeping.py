"""Where the cache is, how large it is, and pruning it."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

import platformdirs
from rich.filesize import decimal
from tabulate import tabulate

from .core import BadInput
from .core.atomic import UNFINISHED
from .core.cache import TAG, Section

_DAY = 24 * 3600


def cache_folder(given: Path | None = None) -> Path:
    folder = given or os.environ.get("BENCH_CACHE") or platformdirs.user_cache_path("explanation-bench")
    return Path(folder).expanduser().absolute()


def sizes(root: Path) -> str:
    found = {section: [stat.st_size for _, stat in _files(root / section)] for section in get_args(Section)}
    found["total"] = [size for section in found.values() for size in section]
    rows = [(section, len(files), decimal(sum(files))) for section, files in found.items()]
    return f"Cache: {root}\n\n" + tabulate(
        rows, ("section", "files", "size"), colalign=("left", "right", "right")
    )


def prune(root: Path, days: float = 0, *, weights: bool = False, downloads: bool = False) -> str:
    """Delete entries written more than `days` ago, and say how much space that freed."""
    if root.exists() and not (root / TAG).exists() and any(root.iterdir()):
        raise BadInput(f"{root}: no run has used this folder as its cache, so nothing in it is deleted")
    kept = {"weights": not weights, "checkpoints": not weights, "downloads": not downloads}
    freed = 0
    for section in get_args(Section):
        for path, stat in _files(root / section):
            age = (time.time() - stat.st_mtime) / _DAY
            # A draft may belong to a run that is going on now. After a day it is a killed run's.
            if age > 1 if path.name.endswith(UNFINISHED) else age >= days and not kept.get(section):
                path.unlink(missing_ok=True)
                freed += stat.st_size
    return decimal(freed)


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                yield Path(parent, name), Path(parent, name).lstat()

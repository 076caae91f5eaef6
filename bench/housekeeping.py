"""Where the cache is, how large it is, and pruning it."""

import math
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

import platformdirs
from rich.filesize import decimal
from tabulate import tabulate

from .core.atomic import UNFINISHED
from .core.cache import Section

_DAY = 24 * 3600
_DOWNLOADED = ("ham10000", "isic")
_ENTRY = re.compile(rf"([0-9a-f]{{2}})/(\1[0-9a-f]{{30}}(\.safetensors)?|\.[0-9a-f]{{32}}\{UNFINISHED})")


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
    before = _total(root)
    dear = {"weights": weights, "checkpoints": weights, "downloads": False}
    for section in get_args(Section):
        for path, stat in _files(root / section):
            # A draft may belong to a run that is going on now. After a day it is a killed run's.
            least = 1 if path.name.endswith(UNFINISHED) else days if dear.get(section, True) else math.inf
            if _age(stat) >= least:
                path.unlink(missing_ok=True)
    for folder in _downloads(root) if downloads else ():
        if _age(folder.stat()) >= days:  # Whole or not at all: a run takes what it finds there as complete.
            shutil.rmtree(folder)
    return decimal(before - _total(root))


def _age(stat: os.stat_result) -> float:
    return max(time.time() - stat.st_mtime, 0) / _DAY


def _total(root: Path) -> int:
    return sum(stat.st_size for section in get_args(Section) for _, stat in _files(root / section))


def _downloads(root: Path) -> list[Path]:
    return [folder for name in _DOWNLOADED if (folder := root / "downloads" / name).is_dir()]


def _files(section: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Only what a run wrote, because `--cache` may name a folder that has other files too."""
    for parent, _, names in os.walk(section):
        for path in (Path(parent, name) for name in names):
            inside = path.relative_to(section)
            downloaded = section.name == "downloads" and inside.parts[0] in _DOWNLOADED
            if downloaded or _ENTRY.fullmatch(inside.as_posix()):
                with suppress(FileNotFoundError):
                    yield path, path.lstat()

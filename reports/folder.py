"""The run folder on disk.

It may hold the user's own files, so it cannot be swapped whole. A new run is written in full beside the old
one, and one rename then commits it. Whoever next opens the folder finishes moving in a committed run.
"""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock
from pyarrow import ArrowException
from pydantic import ValidationError

from bench.core import BadInput
from bench.core.atomic import UNFINISHED, naming

from .run import COLUMNS, FORMAT, Manifest, Run

MANIFEST = "run.json"
_DRAFT, _COMMITTED, _LOCK = f".run{UNFINISHED}", ".run.committed", ".run.lock"
_USUAL_FILES = (
    "leaderboard.csv",
    "leaderboard.md",
    "pairs.csv",
    "report.html",
    *(f"{name}.parquet" for name in COLUMNS),
)


def file_name(name: str) -> str:
    """A user's name for something, as one harmless part of a path."""
    return re.sub(r"[^\w.-]|^\.", "_", name)[:100] or "_"


def read_manifest(folder: Path) -> Manifest:
    if (folder / _COMMITTED).exists():
        with _locked(folder):
            pass
    return _manifest_in(folder)


def read_run(folder: Path) -> Run:
    manifest = read_manifest(folder)
    tables = {}
    for name, columns in COLUMNS.items():
        path = folder / f"{name}.parquet"
        if name == "scores" or f"{name}.parquet" in manifest.files:
            try:
                tables[name] = pd.read_parquet(path, columns=columns, page_checksum_verification=True)
            except (OSError, ArrowException) as error:
                raise BadInput(f"{path}: this file of the run is missing or damaged ({error})") from error
    return Run(manifest, tables)


def intact_run(folder: Path, key: str) -> Run | None:
    """The run in `folder`, if it has this key and all its files are as they were written."""
    with suppress(BadInput, OSError):
        manifest = read_manifest(folder)
        if manifest.key == key and all(
            (folder / name).stat().st_size == size for name, size in manifest.files.items()
        ):
            return read_run(folder)
    return None


def check_writable(folder: Path) -> None:
    """Refuse, before any work, a folder that `write_run` would refuse."""
    try:
        with _locked(folder):
            (folder / _DRAFT).mkdir()
            (folder / _DRAFT).rmdir()
            _refuse_overwriting(folder, [MANIFEST, *_USUAL_FILES])
    except OSError as error:
        raise BadInput(f"{folder}: cannot write the run folder: {error.strerror}") from error


def write_run(run: Run, folder: Path, *writers: Callable[[Path], None]) -> None:
    """Store the run's tables, and whatever `writers` put in the folder that they are given."""
    draft = folder / _DRAFT
    with naming(folder), _locked(folder):
        try:
            for name, table in run.tables.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                table.to_parquet(
                    draft / f"{name}.parquet", index=False, compression="zstd", write_page_checksum=True
                )
            for write in writers:
                write(draft)
            run.manifest.files = {name: (draft / name).stat().st_size for name in _files_in(draft)}
            (draft / MANIFEST).write_text(run.manifest.model_dump_json(indent=1), encoding="utf-8")
            _refuse_overwriting(folder, _files_in(draft))
            draft.rename(folder / _COMMITTED)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            _move_in(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold the folder, with nothing left of a writer that was killed."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        shutil.rmtree(folder / _DRAFT, ignore_errors=True)
        _move_in(folder)
        yield


def _move_in(folder: Path) -> None:
    committed = folder / _COMMITTED
    if (committed / MANIFEST).exists():
        for name in _written_by_us(folder) - _written_by_us(committed):
            (folder / name).unlink(missing_ok=True)
        for name in sorted(_files_in(committed), key=lambda name: name == MANIFEST):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (committed / name).replace(folder / name)
    shutil.rmtree(committed, ignore_errors=True)


def _manifest_in(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise BadInput(f"{folder}: this is not a run folder, because it has no {MANIFEST}")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise BadInput(
                f"{path}: this run has format {content['format']}; upgrade explanation-bench to read it"
            )
        return Manifest.model_validate(content)
    except (ValueError, ValidationError, KeyError, TypeError, RecursionError) as error:
        raise BadInput(f"{path}: this is damaged, or is not the record of a run ({error!s:.200})") from error


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _written_by_us(folder: Path) -> set[str]:
    if not (folder / MANIFEST).exists():
        return set()
    inside = folder.resolve()
    return {
        MANIFEST,
        *(name for name in _manifest_in(folder).files if (folder / name).resolve().is_relative_to(inside)),
    }


def _refuse_overwriting(folder: Path, names: list[str]) -> None:
    ours = _written_by_us(folder)
    if foreign := [name for name in names if name not in ours and (folder / name).exists()]:
        raise BadInput(f"{folder / foreign[0]}: no run wrote this file. Move it, or use another --out")

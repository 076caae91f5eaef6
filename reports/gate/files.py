"""The files of a comparison."""

from collections.abc import Callable
from pathlib import Path

from bench.core import BadInput
from bench.core.atomic import naming

from .comparison import Comparison
from .formats import SIGNATURE, as_html, as_json, as_junit, as_markdown

FORMATS: dict[str, Callable[[Comparison], str]] = {
    "md": as_markdown,
    "xml": as_junit,
    "json": as_json,
    "html": as_html,
}
_HEAD_BYTES = 1000


def files_in(folder: Path) -> dict[str, Path]:
    """Where each format goes in a folder. A file there that no comparison wrote is refused."""
    paths = {suffix: folder / f"comparison.{suffix}" for suffix in FORMATS}
    for path in filter(Path.exists, paths.values()):
        with path.open("rb") as file:
            if SIGNATURE.encode() not in file.read(_HEAD_BYTES):
                raise BadInput(f"{path}: no comparison wrote this file. Move it, or use another --out")
    return paths


def write_files(comparison: Comparison, paths: dict[str, Path]) -> None:
    """In place, because a job's summary file or a pipe cannot be swapped for another."""
    for suffix, path in paths.items():
        text = FORMATS[suffix](comparison)
        with naming(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

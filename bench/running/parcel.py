"""All that a worker on another machine needs: models, entries, and the files of plug-ins."""

import os
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.core.entry import Entry
from bench.plugins import Locator, users_files
from bench.work.unit import Setup

from .work import Work


@dataclass(frozen=True)
class Parcel:
    files: dict[Path, bytes]
    """By their absolute path on the driver."""
    directory: Path
    """The driver's working directory."""
    roots: list[Path]
    """Where the modules among `files` are imported from."""
    plugins: list[Locator]
    setup: bytes
    """Pickled, like `models`, because it may refer to plug-ins, which must be imported first."""
    models: dict[str, bytes]

    def unpack(self, mirror: Path) -> Setup:
        """Lay the files out under `mirror` as they lie on the driver, work there, and import the plug-ins."""
        for path, content in self.files.items():
            _moved(path, mirror).parent.mkdir(parents=True, exist_ok=True)
            _moved(path, mirror).write_bytes(content)
        _moved(self.directory, mirror).mkdir(parents=True, exist_ok=True)
        os.chdir(_moved(self.directory, mirror))
        sys.path[:0] = map(str, _moved(self.roots, mirror))
        for locator in self.plugins:
            _moved(locator, mirror)()

        def local(entries: dict[str, Entry]) -> dict[str, Entry]:
            return {
                name: replace(entry, load=_moved(entry.load, mirror), options=_moved(entry.options, mirror))
                for name, entry in entries.items()
            }

        setup = pickle.loads(self.setup)
        return replace(setup, explainers=local(setup.explainers), metrics=local(setup.metrics))


def pack(work: Work) -> Parcel:
    from ray import cloudpickle

    setup = work.setup()
    entries = [
        *setup.explainers.values(),
        *setup.metrics.values(),
        *(entry for entry, _ in work.suite.models),
    ]
    sources = users_files(file for entry in entries for file in entry.files)
    read = [file for entry in entries for path in entry.depends for file in _files_at(path)]
    return Parcel(
        {file.resolve(): file.read_bytes() for file in sources} | {file: file.read_bytes() for file in read},
        Path.cwd(),
        sorted({_import_root(file.resolve()) for file in sources}),
        [entry.load for entry in entries if isinstance(entry.load, Locator) and not entry.builtin],
        cloudpickle.dumps(setup),
        {name: cloudpickle.dumps(work.fixtures[name].load("cpu")) for name in work.grid.models},
    )


def _files_at(path: Path) -> Iterator[Path]:
    yield from (file for file in (path, *path.rglob("*")) if file.is_file())


def _import_root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _moved(value: Any, mirror: Path) -> Any:
    """`value`, with each absolute path in it put under `mirror`."""
    match value:
        case Path() if value.is_absolute():
            return mirror.joinpath(*Path(os.path.normpath(value)).parts[1:])
        case Locator():
            return replace(value, file=_moved(value.file, mirror), folders=_moved(value.folders, mirror))
        case dict() if type(value) is dict:
            return {key: _moved(item, mirror) for key, item in value.items()}
        case list() | tuple() if type(value) in (list, tuple):
            return type(value)(_moved(item, mirror) for item in value)
    return value

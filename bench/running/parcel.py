"""All that a worker on another machine needs: models, entries, and the files that they read."""

import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ray import cloudpickle

from bench.plugins import users_files
from bench.work.unit import Setup

from .work import Work

if TYPE_CHECKING:
    from bench.core.prepared import Prepared


@dataclass(frozen=True)
class Parcel:
    """It is pickled, as all that Ray sends is, and is only ever read from the driver that made it."""

    files: dict[Path, bytes]
    """By their absolute path on the driver."""
    plugins: bytes
    """Apart from `content`, which may refer to their classes."""
    content: bytes

    def unpack(self, mirror: Path) -> tuple[Setup, dict[str, Callable[[str], "Prepared"]]]:
        """Lay the files out under `mirror` as they lie on the driver, and work there from now on."""

        def moved(path: str | Path) -> Path:
            return mirror.joinpath(*Path(os.path.normpath(path)).parts[1:])

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, path: str) -> Path:
                return moved(path)

        for path, content in self.files.items():
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
        directory, roots, loaders = Unpickler(BytesIO(self.plugins)).load()
        directory.mkdir(parents=True, exist_ok=True)
        os.chdir(directory)
        sys.path[:0] = map(str, roots)
        for load in loaders:
            load()
        return Unpickler(BytesIO(self.content)).load()


def pack(work: Work) -> Parcel:
    setup = work.setup()
    entries = [
        *setup.explainers.values(),
        *setup.metrics.values(),
        *(entry for entry, _ in work.suite.models),
    ]
    sources = users_files(file for entry in entries for file in entry.files)
    paths = {*sources, *(inner for entry in entries for path in entry.depends for inner in path.rglob("*"))}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            """Every absolute path is noted, so that its file travels too."""
            if isinstance(value, Path) and value.is_absolute():
                paths.add(value)
                return str(value)
            return None

    def pickled(*values: Any) -> bytes:
        Pickler(buffer := BytesIO()).dump(values)
        return buffer.getvalue()

    roots = sorted({next(up for up in file.parents if not (up / "__init__.py").exists()) for file in sources})
    plugins = pickled(Path.cwd(), roots, [entry.load for entry in entries if not entry.builtin])
    content = pickled(setup, {name: work.fixtures[name].load for name in work.grid.models})
    return Parcel({path: path.read_bytes() for path in paths if path.is_file()}, plugins, content)

"""Importing an entry's function, from a file or a module, as its source stands now."""

import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from .core.digest import digest
from .core.entry import Entry
from .core.errors import BadInput, suggestion
from .sources import Sources, is_installed, module_files, package_folder, sources_of

_folders: list[str] = []
"""What plug-ins have added to `sys.path`."""
_fresh: set[Path] = set()
"""The user's files that have been imported anew for the present suite."""
_unlisted: set[Path] = set()
"""Those of them that no import statement names, because a plug-in works out their name as it runs."""
_helpers: dict[Path, set[Path]] = {}
"""By the folder of a plug-in's file: the user's files that its plug-ins import."""


@dataclass(frozen=True)
class Locator:
    """Where a function is. Calling it returns the function, so it can travel where the function cannot."""

    module: str
    attribute: str
    file: Path | None = None
    """For `file.py:object`. `module` is then a name made from its content and its path as written."""
    folders: tuple[Path, ...] = ()
    """Where its imports are looked for first."""

    def __call__(self) -> Any:
        _search(self.folders)
        module = sys.modules.get(self.module) or (
            self._run(self.file) if self.file else import_module(self.module)
        )
        return reduce(getattr, self.attribute.split("."), module)

    def _run(self, file: Path) -> ModuleType:
        spec = spec_from_file_location(self.module, file)
        assert spec is not None and spec.loader is not None
        module = sys.modules[self.module] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[self.module]
            raise
        return module


def start_afresh() -> None:
    """Forget an earlier suite's plug-ins, whose files may have changed, or share a name with new ones."""
    _forget(_fresh)
    _fresh.clear()
    _unlisted.clear()
    _helpers.clear()
    sys.path[:] = [folder for folder in sys.path if folder not in _folders]
    _folders.clear()


def locate(use: str, folder: Path) -> tuple[Locator, Sources]:
    """Import `file.py:object` or `package.module:object`, relative to the suite's `folder`."""
    place, _, attribute = use.rpartition(":")
    if place.endswith(".py"):
        file = (folder / Path(place).expanduser()).resolve()
        if not file.is_file():
            beside = [path.name for path in file.parent.glob("*.py")]
            raise BadInput(f"there is no file {file}{suggestion(file.name, beside)}")
        _search([file.parent])
        sources = sources_of(*(files := [file]))
        _claim_names(file.parent, users_files(sources.files[1:]))
        locator = Locator(
            f"bench_plugin_{digest(sources.digest, Path(place).parts)}", attribute, file, (file.parent,)
        )
    else:
        locator = Locator(place, attribute, None, (Path.cwd(), folder.resolve()))
        _search(locator.folders)
        files = module_files(tuple(place.split("."))) if place.replace(".", "_").isidentifier() else []
        if not files:
            raise BadInput(f"there is no module {place!r}. A file is written as {place}.py:{attribute}")
        sources = sources_of(*files)

    # The key describes the files as they are on disk, so an older import of them must not be what runs.
    _forget(set(users_files(sources.files)) - _fresh)
    before = set(sys.modules)
    _import(locator, use)
    loaded = set(users_files(_file_of(sys.modules[name]) for name in set(sys.modules) - before))
    _unlisted.update(loaded - set(sources_of(*files).files))
    sources = sources_of(*files, *sorted(_unlisted))
    _fresh.update(users_files(sources.files))
    return locator, sources


@contextmanager
def blaming(*entries: Entry) -> Iterator[None]:
    """What these plug-ins' own code raises is bad input. A fault of ours keeps its traceback."""
    try:
        yield
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        files = users_files(file for entry in entries for file in entry.files)
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files
        ]
        if not frames:
            raise
        last = frames[-1]
        raise BadInput(f"{last.filename}:{last.lineno}: {type(error).__name__}: {error}") from error


def _claim_names(folder: Path, helpers: list[Path]) -> None:
    """Python has one module of each name, so a helper must have no namesake beside another plug-in."""
    own = _helpers.get(folder, set()) | set(helpers)
    for other in _helpers.keys() - {folder}:
        for helper in sorted(own | _helpers[other]):
            for here, there in ((folder, other), (other, folder)):
                if helper.is_relative_to(here) and (twin := there / helper.relative_to(here)).is_file():
                    raise BadInput(
                        f"{helper} and {twin} would be imported under one name. Rename one, or make each "
                        "folder a package with relative imports, and write package.module:object"
                    )
    _helpers[folder] = own


def _import(locator: Locator, use: str) -> Callable[..., Any]:
    try:
        function = locator()
    except (Exception, SystemExit) as error:
        # A module whose import raised is not left in `sys.modules`.
        if isinstance(error, AttributeError) and (module := sys.modules.get(locator.module)):
            callables = [name for name, value in vars(module).items() if callable(value)]
            raise BadInput(f"{use} does not exist{suggestion(locator.attribute, callables)}") from error
        last = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if isinstance(error, SyntaxError) else f" ({last.filename}, line {last.lineno})"
        raise BadInput(f"importing {use} raised {type(error).__name__}: {error}{place}") from error
    if not callable(function):
        raise BadInput(f"{use} is a {type(function).__name__}, and a plug-in is a function")
    return function


def _search(folders: Iterable[Path]) -> None:
    for folder in map(str, folders):
        if folder not in sys.path:
            sys.path.insert(0, folder)
            _folders.append(folder)
            invalidate_caches()


def _file_of(module: object) -> Path:
    # Not `getattr`: lazy modules import more when they are asked for a name that they lack.
    return Path(getattr(module, "__dict__", {}).get("__file__") or "")


def users_files(files: Iterable[Path]) -> list[Path]:
    """Those that are the user's own Python files: not a library's, not Python's and not ours."""
    others = [Path(sysconfig.get_path("stdlib")), Path(__file__).parent]
    others += [package_folder(name) for name in ("explainers", "metrics", "models", "reports")]
    local = (file for file in files if file.suffix == ".py" and not is_installed(file))
    return [file for file in local if file.is_file() and not any(map(file.is_relative_to, others))]


def _forget(files: set[Path]) -> None:
    if not files:
        return
    for name, module in list(sys.modules.items()):
        if name != "__main__" and _file_of(module) in files:
            del sys.modules[name]
    for file in files:
        # Python trusts bytecode whose source has the same size, and the same time to the second.
        with suppress(OSError):
            Path(cache_from_source(str(file))).unlink()
    invalidate_caches()

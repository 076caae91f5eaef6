"""Fingerprints of code, found by reading it. Nothing here runs a module."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import metadata
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from .core.digest import digest, path_digest

# Asking every installed distribution which modules it has takes a good part of a second.
_DISTRIBUTIONS = {
    "PIL": ["pillow"],
    "bench": ["explanation-bench"],
    "cv2": ["opencv-python", "opencv-python-headless"],
    "skimage": ["scikit-image"],
    "sklearn": ["scikit-learn"],
}


@dataclass(frozen=True)
class Sources:
    files: tuple[Path, ...]
    """The starting files, and every local module that they import, however indirectly."""
    digest: str
    """Of those files, and of the versions of the installed libraries that they import."""


def sources_of(*paths: Path) -> Sources:
    files, seen = list(paths), set(paths)
    libraries: set[str] = set()
    own = {_installed_package(path) for path in paths}
    for path in files:  # The list grows as imports are found.
        for level, parts in _imports(path.read_bytes()):
            if level:
                found = _files_along([path.parents[level - 1]], parts)
            elif parts[0] in libraries or parts[0] in sys.stdlib_module_names or parts == ("bench",):
                continue
            elif parts[0] == "bench":
                found = _own_files(parts)
            else:
                found = module_files(parts)
                if found and _installed_package(found[0]) not in {None, *own}:
                    libraries.add(parts[0])
                    continue
            files.extend(file for file in dict.fromkeys(found) if file not in seen)
            seen.update(found)
    contents = [(file.name, path_digest(file)) for file in files]
    return Sources(tuple(files), digest(contents, {name: _build_of(name) for name in libraries}))


def code_of(*paths: Path) -> str:
    return sources_of(*paths).digest


def package_folder(name: str) -> Path:
    """Where `bench.NAME` lies: inside `bench`, or beside it in a checkout."""
    here = Path(__file__).parent
    return here / name if (here / name).is_dir() else here.with_name(name)


def package_digest(*names: str) -> str:
    """A digest of all the source in some of our own sub-packages."""
    files = [file for name in names for file in sorted(package_folder(name).rglob("*")) if file.is_file()]
    return digest([(file.name, path_digest(file)) for file in files if file.suffix != ".pyc"])


@cache
def version_of(module: str) -> str:
    return " ".join(sorted(distribution.version for distribution in _distributions(module)))


def _build_of(module: str) -> str:
    """Its version, and its files' hashes if pip took it from a path or git, where versions stand still."""
    direct = [found for found in _distributions(module) if found.read_text("direct_url.json")]
    lines = (line for found in direct for line in (found.read_text("RECORD") or "").splitlines())
    hashes = [line for line in lines if line.startswith((f"{module}/", f"{module}.")) and ".pyc," not in line]
    return " ".join([version_of(module), *sorted(hashes)])


@cache
def _distributions(module: str) -> list[metadata.Distribution]:
    def named(names: list[str]) -> list[metadata.Distribution]:
        return [found for name in names for found in islice(metadata.distributions(name=name), 1)]

    usual = named(_DISTRIBUTIONS.get(module, [module]))
    return usual or named(metadata.packages_distributions().get(module, []))


def module_files(parts: tuple[str, ...], skip: int = 0) -> list[Path]:
    """The files that importing a dotted name would run, but for those of its first `skip` parts."""
    name = ".".join(parts[: skip + 1])
    # `find_spec` raises for a module that is loaded but has no spec, as a script's `__main__`.
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    if spec is None:
        return []
    first = [Path(spec.origin)] if spec.has_location and spec.origin else []
    return first + _files_along(
        [Path(folder) for folder in spec.submodule_search_locations or []], parts[skip + 1 :]
    )


@cache
def _own_files(parts: tuple[str, ...]) -> list[Path]:
    return module_files(parts, skip=1)


def is_installed(path: Path) -> bool:
    return _installed_package(path) is not None


def _installed_package(path: Path) -> str | None:
    """The top-level name under which a file is installed, or None for a local one."""
    for parent in path.parents:
        if parent.name in ("site-packages", "dist-packages"):
            return path.relative_to(parent).parts[0]
    return None


def _files_along(folders: list[Path], parts: tuple[str, ...]) -> list[Path]:
    candidates = [
        file
        for folder in folders
        for depth in range(1, len(parts) + 1)
        for file in (
            folder.joinpath(*parts[:depth], "__init__.py"),
            folder.joinpath(*parts[:depth]).with_suffix(".py"),
        )
    ]
    return [file for file in candidates if file.is_file()]


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> tuple[tuple[int, tuple[str, ...]], ...]:
    """Each import's leading dots and dotted name, wherever in the file it stands."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # A compiled extension, or an error that the import itself will report.
        return ()
    names = (found for node in ast.walk(tree) for found in _imported_by(node))
    return tuple(dict.fromkeys((level, tuple(filter(None, name.split(".")))) for level, name in names))


def _imported_by(node: ast.AST) -> Iterator[tuple[int, str]]:
    match node:
        case ast.Import(names=names):
            yield from ((0, alias.name) for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            yield from ((level, f"{module or ''}.{alias.name}") for alias in names)
            if level and not module:
                yield level, "__init__"
        case ast.Call(
            func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(value=str(name))],
        ) if name[:1].isidentifier():
            yield 0, name

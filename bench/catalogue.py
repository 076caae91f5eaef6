"""The table of names: built-in entries, and those that installed packages register.

A built-in's declaration, options and docstring are read from its source, and its body is left out. So a new
method is one decorated function in one file, and listing or checking names imports no torch.
"""

import __future__

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from . import core
from .core.declare import Declaration, Kind
from .core.digest import digest
from .sources import code_of, package_folder

PACKAGES: dict[Kind, str] = {
    "data": "data",
    "model": "models",
    "explainer": "explainers",
    "metric": "metrics",
}
_DECLARED = re.compile(r"^@(dataset|model|explainer|metric)\(", re.MULTILINE)


@dataclass(frozen=True)
class Builtin:
    declaration: Declaration
    stub: Callable[..., Any]
    """Its signature and docstring, with no body."""
    module: str
    path: Path

    def code(self) -> str:
        """A digest of the function's name, its file, and all that the file imports."""
        return digest(self.stub.__name__, _code_of(self.path))


# Many built-ins share a file, and what this process has imported of them cannot change.
_code_of = cache(code_of)


@cache
def builtins(kind: Kind) -> dict[str, Builtin]:
    """By name, in order of family."""
    found = [
        Builtin(stub.declaration, stub, f"bench.{PACKAGES[kind]}.{path.stem}", path)  # type: ignore[attr-defined]
        for path in sorted(package_folder(PACKAGES[kind]).glob("*.py"))
        for stub in _stubs(path)
    ]
    found.sort(key=lambda builtin: (builtin.declaration.control, builtin.declaration.family))
    return {builtin.declaration.name: builtin for builtin in found}


def quantus_names(kind: Kind) -> dict[str, Builtin]:
    """The built-ins that also answer to `quantus:CLASS`."""
    return {f"quantus:{b.declaration.quantus}": b for b in builtins(kind).values() if b.declaration.quantus}


def registered(kind: Kind) -> dict[str, str]:
    """Names from the entry points of installed packages, each with its `package.module:object`."""
    return {point.name: point.value for point in metadata.entry_points(group=f"bench.{PACKAGES[kind]}")}


def _stubs(path: Path) -> Iterator[Callable[..., Any]]:
    source = path.read_text(encoding="utf-8")
    if not _DECLARED.search(source):
        return
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef) and any(
            _DECLARED.match(f"@{ast.unparse(d)}") for d in node.decorator_list
        ):
            node.body = node.body[:1] if ast.get_docstring(node) else [ast.copy_location(ast.Pass(), node)]
            names: dict[str, Any] = {name: getattr(core, name) for name in core.__all__} | {
                "Any": Any,
                "Literal": Literal,
            }
            exec(compile(ast.Module([node], []), path, "exec", __future__.annotations.compiler_flag), names)
            yield names[node.name]

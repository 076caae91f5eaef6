"""One entry of a suite, resolved."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from .declare import Declaration


@dataclass(frozen=True)
class Entry:
    name: str
    use: str
    declaration: Declaration
    options: dict[str, Any]
    """Checked, and with every default filled in."""
    load: Callable[[], Callable[..., Any]]
    """Returns the function. For a built-in, this is what imports torch."""
    builtin: bool
    code: str
    """A digest of its source, of the local modules that it imports, and of the versions of the others."""
    files: tuple[Path, ...] = ()
    """The source files of a plug-in."""
    depends: tuple[Path, ...] = ()
    """Files or folders that it reads: `depends:` in the suite, and its options that are paths."""
    where: str = ""
    """`suite.yaml:12`, to begin a message with."""

    def portable_use(self) -> str:
        """`use`, with an absolute path cut to its last part."""
        return Path(self.use).name if Path(self.use).is_absolute() else self.use

    def plain_options(self) -> dict[str, Any]:
        """The options as JSON can hold them, with each path cut to its last part."""
        return plain(self.options)


def plain(value: Any) -> Any:
    """`value` as JSON can hold it, with no trace of this machine's folders."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, Path | Enum):
        return value.name
    if hasattr(value, "model_dump"):
        return plain(value.model_dump())
    return value if isinstance(value, str | int | float | None) else type(value).__name__

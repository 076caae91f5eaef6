"""A table as the terminal, Markdown, LaTeX and HTML all show it. Each escapes its plain text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

NONE = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    value: float = math.nan
    """What the column sorts by."""
    interval: str = ""
    reach: str = ""
    """The longer arm of the interval, for where there is no room for both ends."""
    rank: int | None = None
    ahead: bool = False
    """It ranks first, not all do, and it is not `doubted`."""
    doubted: bool = False
    """It was not shown to beat the controls that the table's key names."""
    missing: str = ""
    """How many images have no value, and why."""
    bar: tuple[float, float, float] | None = None
    """The interval's ends and the mean, in 0..1 on a scale that the table shares."""
    shade: float = 0.0
    """In −1..1, for a heat map."""


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    remark: str = ""
    muted: bool = False
    """It is there for comparison: a control, or a published figure."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    """The heading of the rows' names, then one for each cell."""
    rows: list[Row]
    subtitle: str = ""
    about: str = ""
    """How to read it."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def number(value: float, size: float | None = None) -> str:
    """`value` with the decimals that give three digits to a number of this `size`, by default its own."""
    if not math.isfinite(value):
        return NONE
    size = abs(value) if size is None else size
    if size == 0 or not 1e-3 <= size < 1e5:
        return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e") if value else "0"
    return f"{value:z.{max(2 - math.floor(math.log10(size)), 0)}f}"


def percent(share: float, decimals: int = 0) -> str:
    return f"{share:.{decimals}%}" if math.isfinite(share) else NONE


def counted(count: int, thing: str, things: str = "") -> str:
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"


def listed(names: Iterable[str], most: int = 6) -> str:
    """`a, b and c`, or `a, b and 9 more`."""
    words: Sequence[str] = list(names)
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def settings(options: dict[str, object]) -> str:
    return ", ".join(f"{name}: {_setting(value)}" for name, value in options.items() if value is not None)


def _setting(value: object) -> str:
    if isinstance(value, dict):
        return f"({settings(value)})"
    if isinstance(value, list):
        return f"[{', '.join(map(_setting, value))}]"
    return (
        f"{value:.6g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )

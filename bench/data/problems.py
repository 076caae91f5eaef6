"""One error for all that is wrong with the data, so that one round of fixes is enough."""

from collections.abc import Iterable

from bench.core.errors import BadInput

_NAMED = 5


def refuse(problems: Iterable[str]) -> None:
    """Raise `BadInput` if there are any."""
    found = list(dict.fromkeys(problems))
    if len(found) > 1:
        raise BadInput("\n  ".join([f"The data has {len(found):,} problems:", *found]))
    if found:
        raise BadInput(found[0])


def some(names: Iterable[str], most: int = _NAMED) -> str:
    """The first few names, and a count of the others."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")

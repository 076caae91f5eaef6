"""The time limit of `--budget`."""

import math
import re
import time

from .errors import BadInput

_UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}
_PART = r"(\d+(?:\.\d+)?)([hms]|$)"


class OutOfTime(KeyboardInterrupt):
    """The budget is spent. It stops work as Ctrl-C does, so the same code saves progress for both."""


class Budget:
    def __init__(self, seconds: float = math.inf) -> None:
        self._deadline = time.monotonic() + seconds

    def check(self) -> None:
        """Call this wherever work could stop and later go on."""
        if time.monotonic() > self._deadline:
            raise OutOfTime


def seconds_in(duration: str | None) -> float:
    """`90s`, `30m` or `1h30m`. None is no limit."""
    if duration is None:
        return math.inf
    if not re.fullmatch(f"(?:{_PART})+", duration):
        raise BadInput(f"--budget {duration}: write it as 90s, 30m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, duration))

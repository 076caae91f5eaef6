"""The time limit of `--budget`."""

import math
import time


class OutOfTime(KeyboardInterrupt):
    """The budget is spent. It stops work as Ctrl-C does, so the same code saves progress for both."""


class Budget:
    def __init__(self, seconds: float = math.inf) -> None:
        self._deadline = time.monotonic() + seconds

    def check(self) -> None:
        """Call this wherever work could stop and later go on."""
        if time.monotonic() > self._deadline:
            raise OutOfTime

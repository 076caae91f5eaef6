"""The `gate:` section of a suite."""

from typing import Literal

from bench.core import Settings


class Gate(Settings):
    inconclusive: Literal["warn", "fail"] = "warn"

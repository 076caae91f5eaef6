"""What goes to a worker and what comes back. All of it is plain data, so it can cross machines."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.core.entry import Entry

Arrays = dict[str, np.ndarray]
"""One image's `Explanation`, field by field."""


@dataclass(frozen=True)
class Setup:
    """What all the units of a run have in common."""

    explainers: dict[str, Entry]
    metrics: dict[str, Entry]
    seed: int = 0
    precision: str = "fp32"
    background: tuple[np.ndarray, np.ndarray] | None = None
    """Pixels [K, C, H, W] and labels [K], if any entry needs them."""


@dataclass(frozen=True)
class Sample:
    id: str
    pixels: np.ndarray
    """float32 [C, H, W]"""
    target: int
    masks: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One map, and the scores of it that are missing."""

    sample: int
    """A position in the unit's samples."""
    explainer: str
    key: str
    stored: Arrays | None
    """The map, unless it is missing too."""
    metrics: dict[str, str]
    """Each missing score's metric, with the score's key."""


@dataclass(frozen=True)
class Unit:
    model: str
    samples: list[Sample]
    jobs: list[Job]


@dataclass(frozen=True)
class Result:
    """A map, if `key` is `map_key`, or else one of its scores."""

    map_key: str
    key: str
    record: dict[str, Any]
    """The fields of a `Score`. A map's has `status`, `detail`, `seconds` and `passes`."""
    arrays: Arrays | None = None

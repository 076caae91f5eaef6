"""A chart as data, which the page draws as SVG and a paper's figures draw with matplotlib."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .colours import GREY, SERIES

_DASHES: tuple[tuple[float, ...], ...] = ((), (4, 2), (1, 2), (6, 2, 1, 2), (2, 3.5), (9, 3))


@dataclass(frozen=True)
class Axis:
    label: str
    start: float
    end: float
    ticks: dict[float, str]
    named: bool = False
    """Its ticks are names, from the top down."""

    def share(self, values: np.ndarray) -> np.ndarray:
        return (values - self.start) / (self.end - self.start)


@dataclass(frozen=True)
class Series:
    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str = SERIES[0]
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    about: str
    kind: Literal["lines", "dots", "points", "bars"]
    """Each series of `points` or `bars` has one value, and its name is written beside it."""
    x: Axis
    y: Axis
    series: list[Series]

    @property
    def legend(self) -> list[Series]:
        """Dots have no dashes, so their key would be ambiguous once the colours repeat."""
        keyed = self.kind == "lines" or (self.kind == "dots" and len(self.series) <= len(SERIES))
        return self.series if keyed else []

    def column(self, gap: float) -> list[tuple[Series, float]]:
        """Each point with a height for its name, as a share of the axis, at least `gap` from the next."""
        series = sorted(self.series, key=lambda one: one.y[0])
        steps = gap * np.arange(len(series))
        lowest = np.maximum.accumulate([self.y.share(one.y)[0] for one in series] - steps)
        return list(zip(series, np.minimum(lowest, 1 - steps[-1]) + steps, strict=True))


def look(position: int, muted: bool = False) -> tuple[str, tuple[float, ...]]:
    """The colour and dashes of the series at this position among the plain or the muted ones."""
    if muted:
        return GREY, _DASHES[1 + position % (len(_DASHES) - 1)]
    return SERIES[position % len(SERIES)], _DASHES[position // len(SERIES) % len(_DASHES)]


def linear(label: str, values: np.ndarray) -> Axis:
    """From a round number below the values to one above."""
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-4 * abs(high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * k for k in (1, 2, 5, 10) if (high - low) / (unit * k) <= 6)
    ticks = [k * step for k in range(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)]
    return Axis(label, ticks[0], ticks[-1], {tick: f"{tick:g}" for tick in ticks})


def logarithmic(label: str, exponents: np.ndarray) -> Axis:
    """For series that hold log₁₀ of their values."""
    low, high = math.floor(exponents.min()), math.floor(exponents.max()) + 1
    ticks = range(low, high + 1, math.ceil((high - low) / 5))
    return Axis(label, low, high, {k: f"{10.0**k:g}" for k in ticks})


def shares(label: str) -> Axis:
    return Axis(label, 0, 1, {k / 4: f"{25 * k}%" for k in range(5)})


def named(names: list[str]) -> Axis:
    ticks = {float(k): name if len(name) <= 22 else name[:21] + "…" for k, name in enumerate(names)}
    return Axis("", len(names) - 0.5, -0.5, ticks, named=True)

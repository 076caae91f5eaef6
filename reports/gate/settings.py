"""The `gate:` section of a suite."""

from collections.abc import Collection, Iterator
from typing import Annotated, Literal

from pydantic import Field

from bench.core import Settings, Share
from bench.core.errors import suggestion

Tolerance = Annotated[float, Field(ge=0)]
Names = Annotated[list[str], Field(min_length=1)]


class Floor(Settings):
    """The worst mean that is acceptable, whatever the baseline. Where lower is better, it is a ceiling."""

    metric: str
    at: float
    explainers: Names | None = None
    """The default is every explainer but the controls."""
    classes: Names | None = None
    """The default is `all`: the mean over every image."""


class Gate(Settings):
    inconclusive: Literal["warn", "fail"] = "warn"
    tolerances: dict[str, Tolerance] = Field(default_factory=dict)
    """By metric, in its own units: how far a mean may worsen. Naming an unranked metric gates it."""
    floors: list[Floor] = Field(default_factory=list)
    missing: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of a cell's scores that may be lost."""
    accuracy: Share = 0.02
    """How far a model's accuracy, and its recall of each class, may fall."""
    passes: Tolerance | None = None
    """The share by which an explainer's model passes may grow. By default they are not watched."""

    def mistakes(
        self, metrics: Collection[str], explainers: Collection[str]
    ) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """The keys of each name that the suite lacks, and a message."""
        named: list[tuple[tuple[str | int, ...], str, str]]
        named = [(("tolerances", name), "metric", name) for name in self.tolerances]
        for at, floor in enumerate(self.floors):
            named.append((("floors", at, "metric"), "metric", floor.metric))
            named += [(("floors", at, "explainers"), "explainer", name) for name in floor.explainers or ()]
        for keys, kind, name in named:
            known = metrics if kind == "metric" else explainers
            if name not in known:
                yield (
                    keys,
                    f"the gate names the {kind} {name!r}, which the suite lacks{suggestion(name, known)}",
                )

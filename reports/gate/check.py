"""One thing that the gate checked, and its verdict."""

from dataclasses import dataclass, field
from math import nan
from typing import Literal

from ..sheets import ALL

Verdict = Literal["regression", "inconclusive", "improvement", "ok", "new"]


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    kind: str
    """`score`, `accuracy` and `passes` compare two means. The others are `missing`, `floor` and `partial`."""
    model: str = ""
    explainer: str = ""
    metric: str = ""
    part: str = ALL
    """A class, or `all`."""
    n: int = 0
    groups: int = 0
    before: float = nan
    after: float = nan
    ci_low: float = nan
    ci_high: float = nan
    """The 95% interval of `after − before`, or for a floor of `after`."""
    tolerance: float = nan
    p_adjusted: float = nan
    severity: float = 0.0
    """What the worst is sorted first by. For two means, it is how far they are apart, in tolerances."""
    detail: str = ""
    images: list[tuple[str, float, float]] = field(default_factory=list)
    """Those that worsened most, each with its score before and after."""

    @property
    def cell(self) -> tuple[str, str, str, str]:
        return self.kind, self.model, self.explainer, self.metric

    @property
    def compares_means(self) -> bool:
        return self.kind in ("score", "accuracy", "passes")

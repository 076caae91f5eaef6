"""What explainers and metrics may return in place of bare numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from torch import Tensor

Status = Literal["ok", "by_definition", "not_applicable", "undefined", "failed"]


@dataclass(frozen=True)
class Explanation:
    """Maps, and what else the explainer knows about them."""

    maps: Tensor
    """[N, H, W] by the time that a metric sees them."""
    segments: Tensor | None = None
    """[N, H, W] integers, where the map paints each segment with its one weight."""
    surrogate: Tensor | None = None
    """[N, classes]: what the explainer's surrogate predicts at the image."""
    total: Tensor | None = None
    """[N]: what the attribution should add up to, measured on the model."""

    def additive(self) -> Tensor:
        """[N, H, W] maps that can be summed over any region, because a segment's weight counts once."""
        if self.segments is None:
            return self.maps
        flat = self.segments.flatten(1).long()
        areas = flat.new_zeros(len(flat), int(flat.max()) + 1).scatter_add_(
            1, flat, flat.new_ones(flat.shape)
        )
        return self.maps / areas.gather(1, flat).view_as(self.maps)


@dataclass(frozen=True)
class Score:
    """One metric's result for one map."""

    value: float | None = None
    status: Status = "ok"
    detail: str = ""
    curve: Sequence[float] | None = None
    """The curve that `value` sums up, at even steps from nothing changed to all changed."""
    partner: str | None = None
    """For a set metric: the id of the other image that decided the value."""

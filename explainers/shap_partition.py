"""Partition SHAP over nested halves of the image, with the `shap` package's order of work."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Explanation, Fill, Output, explainer
from bench.core.passes import Passes
from bench.core.removal import fill_for, host_outputs

Box = tuple[slice, slice]

SPLITS_PER_ROUND = 25
"""Two passes each. It decides which boxes are split, so it does not follow the device's batch size."""


@dataclass(frozen=True)
class _Term:
    """One box's gain in one context of other boxes, and the weight of that context."""

    box: Box
    context: tuple[Box, ...]
    absent: float
    present: float
    weight: float

    @property
    def credit(self) -> float:
        return (self.present - self.absent) * self.weight

    @property
    def area(self) -> int:
        rows, columns = self.box
        return (rows.stop - rows.start) * (columns.stop - columns.start)

    def halves(self) -> list[Box]:
        """Its box, cut across the longer side."""
        rows, columns = self.box
        if rows.stop - rows.start >= columns.stop - columns.start:
            return [(half, columns) for half in _halves(rows)]
        return [(rows, half) for half in _halves(columns)]

    def split(self, alone: np.ndarray) -> list[_Term]:
        """Each half without and with the other, given the outputs with each half `alone` in the context."""
        halves, weight = self.halves(), self.weight / 2
        return [
            term
            for own, other in ((0, 1), (1, 0))
            for term in (
                _Term(halves[own], self.context, self.absent, alone[own], weight),
                _Term(halves[own], (*self.context, halves[other]), alone[other], self.present, weight),
            )
        ]


@explainer(
    family="perturbation",
    needs=("passes",),
    complete=True,
    source="Owen (1977); shap.PartitionExplainer",
)
def shap_partition(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    *,
    passes: Passes,
    samples: Count = 500,
    fill: Fill = "blur",
    output: Output = "logit",
) -> Explanation:
    """Halves the image again and again, most where it matters most, and shares the output between the halves.

    These are Owen values. When the `samples` passes are spent, each box's credit is spread evenly over its
    pixels. A pixel's channels are never parted, and ties go to the older box where `shap` draws lots.
    """
    image, hidden = images[0], fill_for(images[0], fill)
    _, height, width = image.shape

    def values(shown: list[tuple[Box, ...]]) -> np.ndarray:
        masks = np.zeros((len(shown), height, width), dtype=bool)
        for mask, boxes in zip(masks, shown, strict=True):
            for box in boxes:
                mask[box] = True
        keep = torch.as_tensor(masks[:, None], device=image.device)
        logits = passes.built(len(keep), lambda rows: torch.where(keep[rows], image, hidden))
        return host_outputs(logits, output)[:, int(targets[0])]

    whole = (slice(0, height), slice(0, width))
    nothing, everything = values([(), (whole,)])
    waiting: list[tuple[bool, float, int, _Term]] = []
    age = count()

    def add(term: _Term) -> None:
        heapq.heappush(waiting, (term.area == 1, -abs(term.credit), next(age), term))

    add(_Term(whole, (), nothing, everything, 1.0))
    splits = (samples - 1) // 2
    while splits and waiting[0][-1].area > 1:
        terms: list[_Term] = []
        while waiting and waiting[0][-1].area > 1 and len(terms) < min(splits, SPLITS_PER_ROUND):
            terms.append(heapq.heappop(waiting)[-1])
        splits -= len(terms)
        alone = values([(*term.context, half) for term in terms for half in term.halves()])
        for term, pair in zip(terms, alone.reshape(-1, 2), strict=True):
            for part in term.split(pair):
                add(part)

    credits = np.zeros((height, width))
    for *_, term in waiting:
        credits[term.box] += term.credit / term.area
    return Explanation(image.new_tensor(credits[None]), total=image.new_tensor([everything - nothing]))


def _halves(span: slice) -> tuple[slice, slice]:
    """The first is the larger, as in `shap`."""
    middle = (span.start + span.stop + 1) // 2
    return slice(span.start, middle), slice(middle, span.stop)

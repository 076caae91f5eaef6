"""Masks that fill boxes, and the few passes that hold many distant boxes each.

A box changes only the positions that have it within reach, so boxes that change no position in common can
share a pass. Each axis is packed alone: spans of rows get colours, spans of columns get colours, and a pass
fills every box that one colour of rows makes with one colour of columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..digest import array_digest, digest
from .layout import Layout
from .reach import Reach


@dataclass(frozen=True)
class WindowMasks:
    """Mask m fills where `spans[0][picks[m, 0]]` crosses `spans[1][picks[m, 1]]`."""

    spans: tuple[np.ndarray, ...]
    """bool [A, H] and [B, W]"""
    picks: np.ndarray
    """[M, 2]"""
    device: torch.device

    @classmethod
    def of(cls, boxes: np.ndarray, size: torch.Size, device: torch.device) -> "WindowMasks":
        """From `boxes` [M, 4]: top, left, bottom, right."""
        spans, picks = [], []
        for axis, length in enumerate(size):
            ends, pick = np.unique(boxes[:, axis::2], axis=0, return_inverse=True)
            spans.append((np.arange(length) >= ends[:, :1]) & (np.arange(length) < ends[:, 1:]))
            picks.append(pick)
        return cls(tuple(spans), np.stack(picks, axis=1), device)

    def __len__(self) -> int:
        return len(self.picks)

    @cached_property
    def _on_device(self) -> list[Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in (*self.spans, self.picks)]

    def filled(self, rows: slice) -> Tensor:
        ys, xs, picks = self._on_device
        return ys[picks[rows, 0], :, None] & xs[picks[rows, 1], None, :]

    def layout(self, reach: Reach, most: int) -> Layout | None:
        changed = [_any(spans, links.T) for spans, links in zip(self.spans, reach, strict=True)]
        down, across = colours = [_colours(positions) for positions in changed]
        width = across.max() + 1
        used, own = np.unique(down[self.picks[:, 0]] * width + across[self.picks[:, 1]], return_inverse=True)
        if len(used) + 1 > most:
            return None
        # Span 0 is empty, for the pass that is the image itself.
        spans = [
            _any(np.arange(-1, c.max() + 1)[:, None] == c, s)
            for c, s in zip(colours, self.spans, strict=True)
        ]
        picks = np.vstack([(0, 0), np.stack(np.divmod(used, width), axis=1) + 1])
        footprints = WindowMasks(tuple(changed), self.picks, self.device)
        passes = torch.from_numpy(own + 1).to(self.device)
        return Layout(
            WindowMasks(tuple(spans), picks, self.device),
            np.arange(len(reach.rows) * len(reach.columns)),
            lambda rows: footprints.filled(rows).flatten(1) * passes[rows, None],
            digest([array_digest(array) for array in (*spans, picks)]),
        )


def _any(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product of two bool matrices."""
    return np.matmul(left, right, dtype=np.float32) > 0


def _colours(changed: np.ndarray) -> np.ndarray:
    """[A]: first-fit colours, such that no two rows of `changed` [A, positions] of one colour overlap."""
    taken: list[int] = []
    colours = []
    for row in np.packbits(changed, axis=1):
        positions = int.from_bytes(row.tobytes())
        colour = next((at for at, others in enumerate(taken) if not others & positions), len(taken))
        if colour == len(taken):
            taken.append(0)
        taken[colour] |= positions
        colours.append(colour)
    return np.array(colours)

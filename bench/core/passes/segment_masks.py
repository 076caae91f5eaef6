"""Masks that switch whole segments off, and the few passes that show every local pattern of them.

A position's features depend only on the segments within its reach. Give each segment a code of c bits, and
let pass number m switch off the segments whose code shares an odd number of bits with m. If the codes within
any one reach are linearly independent over GF(2), the 2^c passes show each position every on/off pattern of
its segments. Colouring the segments, with a bit for each colour, is the special case that needs more bits.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import count

import numpy as np
import torch
from torch import Tensor

from ..digest import array_digest, digest
from .layout import Layout
from .reach import Reach

_MOST_SEGMENTS = 1024


class Segmentation:
    """[H, W] segments in 0..`count`−1, on the device and on the host."""

    def __init__(self, labels: Tensor, count: int) -> None:
        self.labels = labels
        self.count = count

    @cached_property
    def host(self) -> np.ndarray:
        return self.labels.cpu().numpy()

    def regions(self, reach: Reach) -> tuple[np.ndarray, np.ndarray]:
        """The distinct sets of segments that positions see, as bool [R, S], and each position's set, [P]."""
        one_hot = np.eye(self.count, -(-self.count // 64) * 64, dtype=bool)
        bits = np.packbits(one_hot, axis=1).view(np.uint64)[self.host]
        for links in reach:
            bits = _union(bits, links).swapaxes(0, 1)
        sets, regions = distinct_rows(bits.reshape(-1, bits.shape[-1]))
        return np.unpackbits(sets.view(np.uint8), axis=1, count=self.count).astype(bool), regions

    def at_centre(self, reach: Reach) -> int:
        """How many segments the central position sees."""
        seen = self.host[reach.rows[len(reach.rows) // 2]][:, reach.columns[len(reach.columns) // 2]]
        return int(np.count_nonzero(np.bincount(seen.ravel())))


@dataclass(frozen=True)
class SegmentMasks:
    segments: Segmentation
    off: Tensor
    """bool [M, S]"""

    def __len__(self) -> int:
        return len(self.off)

    def filled(self, rows: slice) -> Tensor:
        return self.off[rows][:, self.segments.labels]

    def layout(self, reach: Reach, most: int) -> Layout | None:
        if self.segments.count > _MOST_SEGMENTS or 2 ** self.segments.at_centre(reach) > most:
            return None
        members, regions = self.segments.regions(reach)
        if 2 ** int(members.sum(1).max()) > most:
            return None
        codes = _independent_codes(members)
        total = 2 ** int(codes.max()).bit_length()
        if total > most:
            return None
        off = np.bitwise_count(np.arange(total)[:, None] & codes) % 2 == 1
        # A region's pattern is the binary number that its segments spell.
        places = np.where(members, 2.0 ** (members.cumsum(1) - 1), 0).T.astype(np.float32)
        showing = np.zeros((total, len(members)), dtype=np.int64)
        np.put_along_axis(showing, (off @ places).astype(np.int64), np.arange(total)[:, None], axis=0)
        showing[0] = 0
        passes, values, table = (torch.from_numpy(a).to(self.off.device) for a in (off, places, showing))
        return Layout(
            SegmentMasks(self.segments, passes),
            regions,
            lambda rows: table.gather(0, (self.off[rows].float() @ values).long()),
            digest(array_digest(self.segments.host), array_digest(off)),
        )


def distinct_rows(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(array, axis=0, return_inverse=True)` in another order, and many times faster."""
    order = np.lexsort(array.T)
    ordered = array[order]
    new = np.ones(len(array), dtype=bool)
    new[1:] = (ordered[1:] != ordered[:-1]).any(1)
    inverse = np.empty_like(order)
    inverse[order] = new.cumsum() - 1
    return np.ascontiguousarray(ordered[new]), inverse


def _union(bits: np.ndarray, links: np.ndarray) -> np.ndarray:
    """[n, ...]: for each row of `links` [n, len(bits)], the union of the bit sets that it marks."""
    taps = np.argsort(~links, axis=1, kind="stable")[:, : max(1, links.sum(1).max())]
    taps[~np.take_along_axis(links, taps, axis=1)] = len(bits)
    padded = np.concatenate([bits, np.zeros_like(bits[:1])])
    return reduce(np.bitwise_or, (padded[tap] for tap in taps.T))


def _independent_codes(members: np.ndarray) -> np.ndarray:
    """[S]: greedily, the smallest codes that are linearly independent within each row of `members` [R, S]."""
    spans = [{0} for _ in members]
    codes = np.zeros(members.shape[1], dtype=np.int64)
    crowding = 4.0 ** members.sum(1) @ members
    for segment in np.argsort(-crowding, kind="stable"):
        around = [spans[region] for region in np.flatnonzero(members[:, segment])]
        taken: set[int] = set().union(*around)
        codes[segment] = code = next(code for code in count() if code not in taken)
        for span in around:
            span.update([code ^ other for other in span])
    return codes

"""Same-class Lipschitz: how far apart the maps of two images can be, for how far apart the images are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bench.core import Score, metric
from bench.core.digest import digest
from bench.core.needs import Members

from .distances import distances

BLOCK_BYTES = 256 * 2**20
"""The most that one block of images takes in float64. A few blocks are in memory at a time."""
BLOCK_IMAGES = 2048
"""The most images in a block, which bounds the table of their pairs when they are tiny."""
REMEMBERED_BYTES = 512 * 2**20
"""The most that a run keeps of distances between images. It holds a class of about 16,000."""


@metric(
    higher_is_better=False,
    scope="set",
    family="robustness",
    bounds=(0, None),
    source="Saarela and Georgieva (2022), doi 10.3390/app12199545, on standardised maps",
    caveat="It mostly measures the distance to the nearest image, so read it beside the controls. A maximum "
    "grows with the number of partners: classes of different sizes, and runs over different images, "
    "are not comparable.",
)
def lipschitz(
    members: Members, *, pairs: Literal["label", "predicted"] = "label", same_group: bool = False
) -> list[Score]:
    """The largest change in the standardised map, for each unit of change in the image, to another image
    of the class.

    max over j of ‖e_i − e_j‖₂ / ‖x_i − x_j‖₂, where each map e has mean 0 and standard deviation 1. `pairs`
    says which class two images must share. Identical images are never paired, and two of one group only with
    `same_group`. A constant map is undefined, and is no other's partner.
    """
    return _scores(members, pairs, same_group, standardise=True)


@metric(
    higher_is_better=False,
    scope="set",
    ranked=False,
    family="robustness",
    bounds=(0, None),
    source="Saarela and Georgieva (2022), doi 10.3390/app12199545",
    caveat="It is in each map's own units, so a smaller map wins and it is not ranked. A maximum grows with "
    "the number of partners: classes of different sizes, and runs over different images, are not comparable.",
)
def lipschitz_raw(
    members: Members, *, pairs: Literal["label", "predicted"] = "label", same_group: bool = False
) -> list[Score]:
    """The largest change in the map, in its own units, for each unit of change in the image, to another
    image of the class.

    It is `lipschitz` without the standardisation.
    """
    return _scores(members, pairs, same_group, standardise=False)


@dataclass(frozen=True)
class _Block:
    """Some members of one class, whose pixels and maps are read when first needed."""

    members: Members
    rows: np.ndarray
    standardise: bool

    @cached_property
    def key(self) -> str:
        return digest(self.members.digests[self.rows].tolist())

    @cached_property
    def images(self) -> np.ndarray:
        return self._flat(self.members.images)

    @cached_property
    def maps(self) -> np.ndarray:
        maps = self._flat(self.members.maps)
        if self.standardise:
            # The sum of equal float32 values is exact in float64, so a constant map becomes exactly 0.
            maps -= maps.mean(1, keepdims=True)
            deviations = np.sqrt(np.vecdot(maps, maps) / maps.shape[1])
            maps /= np.where(deviations > 0, deviations, 1)[:, None]
        return maps

    @cached_property
    def usable(self) -> np.ndarray:
        return np.logical_or(self.maps.any(1), not self.standardise)

    def _flat(self, read: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return read(self.rows).reshape(len(self.rows), -1).astype(np.float64)


def _scores(members: Members, pairs: str, same_group: bool, standardise: bool) -> list[Score]:
    count = len(members.ids)
    largest, partners, usable = (
        np.full(count, -np.inf),
        np.zeros(count, dtype=int),
        np.ones(count, dtype=bool),
    )
    for a, b in _block_pairs(members, members.labels if pairs == "label" else members.predicted, standardise):
        usable[a.rows] = a.usable
        ratios = _ratios(a, b, same_group)
        for rows, others, table in ((a.rows, b.rows, ratios), (b.rows, a.rows, ratios.T)):
            found = table.max(1)
            larger = found > largest[rows]
            largest[rows[larger]], partners[rows[larger]] = found[larger], others[table.argmax(1)][larger]

    def score(row: int) -> Score:
        if not usable[row]:
            return Score(status="undefined", detail="a constant map cannot be standardised")
        if largest[row] < 0:
            return Score(status="undefined", detail="no other image of its class can be paired with it")
        return Score(float(largest[row]), partner=str(members.ids[partners[row]]))

    return [score(row) for row in range(count)]


def _block_pairs(members: Members, classes: np.ndarray, standardise: bool) -> Iterator[tuple[_Block, _Block]]:
    """Every pair of blocks within a class, once, each block with itself too."""
    if not len(classes):
        return
    size = int(np.clip(BLOCK_BYTES // (8 * members.images([0]).size), 1, BLOCK_IMAGES))
    # In order of id, so that neither rounding nor a tie between partners depends on the members' order.
    order = np.argsort(members.ids)
    for name in np.unique(classes):
        rows = order[classes[order] == name]
        blocks = np.split(rows, range(size, len(rows), size))
        for at, first in enumerate(blocks):
            a = _Block(members, first, standardise)
            yield a, a
            for second in blocks[at + 1 :]:
                yield a, _Block(members, second, standardise)


def _ratios(a: _Block, b: _Block, same_group: bool) -> np.ndarray:
    """[n, m] distances between maps over distances between images; −inf for a pair that does not count."""
    apart = _image_distances(a, b)
    counts = (apart > 0) & a.usable[:, None] & b.usable
    if not same_group:
        counts &= a.members.groups[a.rows, None] != b.members.groups[b.rows]
    return np.divide(distances(a.maps, b.maps), apart, out=np.full(apart.shape, -np.inf), where=counts)


def _image_distances(a: _Block, b: _Block) -> np.ndarray:
    """They are the same for every explainer, and three quarters of the work."""
    known: dict[tuple[str, str], np.ndarray] = a.members.shared("distances between images", dict)
    if (a.key, b.key) in known:
        return known[a.key, b.key]
    apart = distances(a.images, b.images).astype(np.float32)
    if apart.nbytes + sum(table.nbytes for table in known.values()) <= REMEMBERED_BYTES:
        known[a.key, b.key] = apart
    return apart

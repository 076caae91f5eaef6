"""How a few passes stand in for many samples, up to one cut."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from .reach import Reach


class Masks(Protocol):
    """A list of masks over one image."""

    def __len__(self) -> int: ...

    def filled(self, rows: slice) -> Tensor:
        """bool [n, H, W]: the pixels that these masks replace."""

    def layout(self, reach: Reach, most: int) -> "Layout | None":
        """A layout of at most `most` passes for features of this reach, if one can be found."""


@dataclass(frozen=True)
class Layout:
    """At each position of a feature map, every sample has the features of one of `passes`."""

    passes: Masks
    """The first is the image itself."""
    regions: np.ndarray
    """[P]: each position's region, numbered from 0 without gaps. A region's positions share their sources."""
    sources: Callable[[slice], Tensor]
    """Samples to int64 [n, regions]: the pass that each takes each region from."""
    key: str
    """A digest of the passes and the regions."""

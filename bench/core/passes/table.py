"""What the passes of a layout leave behind, from which any sample's values are put together."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .layers import Readout
from .network import Cut, batches

_SHARES_AT_ONCE = 2**22


class FeatureTable:
    """The passes' features. A sample gathers its own, position by position."""

    def __init__(self, features: Tensor, regions: np.ndarray) -> None:
        self._shape = features.shape[2:]
        self.values = features.permute(0, 2, 3, 1).flatten(0, 2)
        self._regions = torch.from_numpy(regions).to(features.device)
        self._positions = torch.arange(len(regions), device=features.device)

    def assemble(self, sources: Tensor) -> Tensor:
        """[n, C, h, w] from each sample's passes, [n, regions]."""
        rows = sources[:, self._regions] * len(self._positions) + self._positions
        return (
            self.values.index_select(0, rows.flatten()).unflatten(0, (-1, *self._shape)).permute(0, 3, 1, 2)
        )


class ShareTable:
    """What each region adds to a readout in each pass. A sample sums its own, and needs no features."""

    def __init__(self, features: Tensor, regions: np.ndarray, readout: Readout) -> None:
        self._readout = readout
        sizes = np.bincount(regions)
        order, starts = (
            torch.from_numpy(array).to(features.device)
            for array in (np.argsort(regions, kind="stable"), sizes.cumsum() - sizes)
        )
        table = features.new_empty(len(sizes), len(features), readout.width)
        step = max(1, _SHARES_AT_ONCE // (len(regions) * readout.width))
        for rows in batches(0, len(features), step):
            shares = readout.shares(features[rows].flatten(2).transpose(1, 2))
            # Unlike `index_add`, this sums in a fixed order on a GPU.
            sums = F.embedding_bag(order, shares.flatten(1), starts, mode="sum")
            table[:, rows] = sums.unflatten(1, (-1, readout.width))
        # As changes from the image itself, untouched regions add exact zeros and no rounding.
        self._base = table[:, 0].sum(0)
        self.values = (table - table[:, :1]).flatten(0, 1)
        self._starts = torch.arange(len(sizes), device=features.device) * len(features)

    def assemble(self, sources: Tensor) -> Tensor:
        """The readout's output from each sample's passes, [n, regions]."""
        return self._readout.finish(
            self._base + F.embedding_bag(sources + self._starts, self.values, mode="sum")
        )


Table = FeatureTable | ShareTable


def tabulate(cut: Cut, features: Tensor, regions: np.ndarray) -> Table:
    """From the `features` [passes, C, h, w] at `cut`."""
    return (
        FeatureTable(features, regions) if cut.readout is None else ShareTable(features, regions, cut.readout)
    )


class RecentTables:
    """The tables that were used last, as many as fit in `room` numbers."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._tables: dict[str, Table] = {}

    def get(self, key: str) -> Table | None:
        return self._tables.get(key)

    def put(self, key: str, table: Table) -> None:
        self._tables.pop(key, None)
        if table.values.numel() <= self._room:
            self._tables[key] = table
        while sum(kept.values.numel() for kept in self._tables.values()) > self._room:
            del self._tables[next(iter(self._tables))]

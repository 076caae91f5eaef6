"""Logits for many masks over one image, from a few passes where the model's early layers are local."""

import numpy as np
import torch
from torch import Tensor, fx

from ..digest import array_digest, digest
from ..prepared import agree
from .check import TOLERANCE, exactly, probe
from .layout import Layout, Masks
from .network import Build, Cut, Network
from .plan import cheapest, limits_of
from .table import RecentTables, Table, tabulate
from .window_masks import WindowMasks


def masked(image: Tensor, fill: Tensor, masks: Masks) -> Build:
    """Makes [n, C, H, W] images a batch at a time."""
    return lambda rows: torch.where(masks.filled(rows)[:, None], fill, image)


class Shortcuts:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._recent = RecentTables(limits_of(network).table // 2)
        self._verdicts: dict[Cut, bool] = {}

    def logits(self, image: Tensor, fill: Tensor, masks: Masks) -> Tensor:
        """[M, classes]"""
        return self._values(image, fill, masks, self.network.last)

    def _values(self, image: Tensor, fill: Tensor, masks: Masks, stop: fx.Node) -> Tensor:
        network = self.network
        plan = cheapest(network, masks, stop)
        if plan is None or not self._sound(plan[0]):
            return network.run(len(masks), masked(image, fill, masks), network.first, stop)
        cut, layout = plan
        table = (self._remembered if stop is network.last else self._table)(image, fill, cut, layout)
        return network.run(len(masks), lambda rows: table.assemble(layout.sources(rows)), cut.resume, stop)

    def _table(self, image: Tensor, fill: Tensor, cut: Cut, layout: Layout) -> Table:
        # A layout's passes are masks too, and an earlier cut may stand in for them in turn.
        return tabulate(cut, self._values(image, fill, layout.passes, cut.node), layout.regions)

    def _remembered(self, image: Tensor, fill: Tensor, cut: Cut, layout: Layout) -> Table:
        pixels = torch.stack([image, fill.to(image).expand_as(image)]).cpu().numpy()
        key = digest(array_digest(pixels), cut.node.name, layout.key, self.network.model.precision)
        table = self._recent.get(key) or self._table(image, fill, cut, layout)
        self._recent.put(key, table)
        return table

    def _sound(self, cut: Cut) -> bool:
        if cut not in self._verdicts:
            self._verdicts[cut] = self._check(cut)
        return self._verdicts[cut]

    def _check(self, cut: Cut) -> bool:
        """Whether a shortcut at `cut` gives the model's own logits, for a box at each end and one between."""
        network = self.network
        image, fill = probe(network.shape, network.device)
        eighths = np.array([(0, 0, 2, 2), (3, 3, 5, 5), (6, 6, 8, 8)])
        masks = WindowMasks.of(eighths * np.tile(image.shape[1:], 2) // 8, image.shape[1:], image.device)
        layout = masks.layout(cut.reach, len(masks) + 1)
        assert layout is not None
        with exactly(network.model) as plain:
            features = network.run(
                len(layout.passes), masked(image, fill, layout.passes), network.first, cut.node
            )
            table = tabulate(cut, features, layout.regions)
            logits = network.run(
                len(masks), lambda rows: table.assemble(layout.sources(rows)), cut.resume, network.last
            )
            return agree(logits, plain(masked(image, fill, masks)(slice(None))), TOLERANCE)

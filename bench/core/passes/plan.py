"""Where to cut a model, by a count of multiply-adds. Nothing is timed, so equal calls take equal paths."""

from dataclasses import dataclass

from torch import fx

from .layout import Layout, Masks
from .network import MOVE_COST, Cut, Network

_WORTH_IT = 0.95
"""A shortcut must cost less than this share of plain passes, because the count is rough."""
_ADD_COST = 8
"""Adding one number from a table, in multiply-adds."""


@dataclass(frozen=True)
class Limits:
    overhead: float
    """The multiply-adds that the device could do while the host plans a shortcut."""
    table: int
    """The most numbers in one table."""


CPU = Limits(overhead=2e8, table=3 * 2**24)
GPU = Limits(overhead=5e10, table=2**27)


def limits_of(network: Network) -> Limits:
    return CPU if network.device.type == "cpu" else GPU


def cheapest(network: Network, masks: Masks, stop: fx.Node) -> tuple[Cut, Layout] | None:
    """The shortcut that gets the values at `stop` for least, or None if plain passes do."""
    limits, whole = limits_of(network), network.costs[stop]
    best, least = None, len(masks) * whole * _WORTH_IT
    if least <= limits.overhead:
        return None
    for cut in reversed([cut for cut in network.cuts if network.costs[cut.node] < whole]):
        each_pass = network.costs[cut.resume]
        gathering = 0 if cut.readout else cut.shape.numel() * MOVE_COST
        fixed = limits.overhead + len(masks) * (whole - each_pass + gathering)
        most = int(min((least - fixed) // each_pass, limits.table // cut.shape.numel(), len(masks) - 1))
        if most < 1 or (layout := masks.layout(cut.reach, most)) is None:
            continue
        shares = (int(layout.regions.max()) + 1) * cut.readout.width if cut.readout else 0
        cost = fixed + len(layout.passes) * each_pass + len(masks) * shares * _ADD_COST
        if cost < least and len(layout.passes) * shares <= limits.table:
            best, least = (cut, layout), cost
    return best

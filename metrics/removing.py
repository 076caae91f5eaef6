"""What the removal metrics have in common: one image, one fill, and one output to watch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bench.core import Fill, Output, Score, Undefined
from bench.core.needs import Shared
from bench.core.passes import Passes
from bench.core.removal import fill_for, host_outputs

from .reading import places

NO_EFFECT = "the target's output is the same whichever pixels are removed"


@dataclass(frozen=True)
class Removal:
    """The target's output for copies of one image in which some pixels, in all channels, hold the fill."""

    images: Tensor
    """[1, C, H, W]"""
    targets: Tensor
    passes: Passes
    shared: Shared
    fill: Fill
    output: Output

    @property
    def filler(self) -> Tensor:
        """[C, H, W]"""
        return self.shared(("fill", self.fill), lambda: fill_for(self.images[0], self.fill))

    @property
    def intact(self) -> float:
        return float(self.watched(intact_logits(self.images, self.passes, self.shared))[0])

    @property
    def emptied(self) -> float:
        logits = self.shared(("logits of the fill", self.fill), lambda: self.passes(self.filler[None]))
        return float(self.watched(logits)[0])

    def watched(self, logits: Tensor) -> np.ndarray:
        """[M], from logits [M, classes]."""
        return host_outputs(logits, self.output)[:, int(self.targets)]

    def without_pixels(self, count: int, removed: Callable[[slice], Tensor]) -> np.ndarray:
        """[count] outputs. `removed` gives the [m, H, W] bool masks of a batch's rows."""
        if not count:
            return np.empty(0)
        filler = self.filler
        return self.watched(
            self.passes.built(count, lambda rows: torch.where(removed(rows)[:, None], filler, self.images))
        )

    def without_parts(self, labels: np.ndarray, removed: np.ndarray) -> np.ndarray:
        """[M] outputs. `labels` [H, W] names each pixel's part, and `removed` is [M, parts] bool."""
        parts, kept = (torch.from_numpy(array).to(self.images.device) for array in (labels, ~removed))
        return self.watched(self.passes.segments(self.images[0], parts, kept, self.filler))

    def curve(
        self, labels: np.ndarray, worth: np.ndarray, rng: np.random.Generator, steps: int
    ) -> np.ndarray:
        """The outputs with 0, 1, ... `steps` parts removed, those of the highest `worth` [parts] first."""
        order = places(torch.from_numpy(worth), rng).numpy()
        return np.r_[self.intact, self.without_parts(labels, order <= np.arange(steps)[:, None])]


def intact_logits(images: Tensor, passes: Passes, shared: Shared) -> Tensor:
    """[1, classes]"""
    return shared("logits of the image", lambda: passes(images))


def varied(effects: np.ndarray) -> np.ndarray:
    """The `effects` of some removals, which can be correlated with nothing if they are all alike."""
    if np.ptp(effects) == 0:
        raise Undefined(NO_EFFECT)
    return effects


def shares(values: Tensor, steps: int, rng: np.random.Generator) -> Tensor:
    """[H, W]: which of `steps` equal shares of the pixels each is in, from 0 for the highest values."""
    return places(values, rng) * steps // values.numel()


def area(curve: np.ndarray) -> float:
    """The area under a curve at even steps over 0..1, by the trapezoid rule."""
    return float((curve[:-1] + curve[1:]).mean() / 2)


def area_score(curve: np.ndarray) -> list[Score]:
    return [Score(area(curve), curve=curve.tolist())]

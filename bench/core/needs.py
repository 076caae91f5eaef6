"""The types of what an explainer or metric can ask for in `needs`.

| need          | gets |
|---------------|------|
| `rng`         | a `numpy.random.Generator` for this seed, image, stream and repeat |
| `passes`      | the model's masked-pass engine, a `Passes` |
| `segments`    | [N, H, W] int64 superpixels, numbered from 0 without gaps |
| `masks`       | [N, H, W] bool; an image whose mask is missing or empty is `not_applicable` without a call |
| `regions`     | a dict of the user's other masks that this image has, such as `hair`, each [1, H, W] bool |
| `background`  | a `Background` |
| `ids`         | the images' ids |
| `explain`     | metrics only: an `Explain` |
| `explanation` | metrics only: the `Explanation` that `maps` came in |
| `explainer`   | metrics only: the explainer's `Declaration` |
| `shared`      | metrics only: a `Shared` |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from .outputs import Explanation
    from .prepared import Prepared

T = TypeVar("T")


class Explain(Protocol):
    """Runs the explainer that is being scored, and remembers equal requests.

    `repeat` 0 draws as the scored map did, and any other number draws afresh. `model` stands in for the
    scored one; make it with `copy.deepcopy`. What the explainer raises passes through.
    """

    def __call__(
        self, images: Tensor, targets: Tensor, *, repeat: int = 0, model: Prepared | None = None
    ) -> Explanation: ...


class Shared(Protocol):
    """Computes a value once for all explainers and metrics, on this model, image and target.

    `key` must hold every option that the value depends on, and metrics that draw for one key must name one
    `stream`. Draw from `rng` inside `compute` or before it, never after: a remembered value skips its draws.
    """

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T: ...


@dataclass(frozen=True)
class Background:
    """A fixed, seeded sample of training images (of all images, where there is no training split)."""

    images: Tensor
    """[K, C, H, W]"""
    labels: Tensor
    """[K]"""


@dataclass(frozen=True)
class Members:
    """What a set metric sees: the N finished images that have a map, which may not all fit in memory."""

    ids: np.ndarray
    groups: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    digests: np.ndarray
    """Equal for images with identical pixels."""
    maps: Callable[[Sequence[int] | np.ndarray], np.ndarray]
    """Positions to float32 [n, H, W]."""
    images: Callable[[Sequence[int] | np.ndarray], np.ndarray]
    """Positions to float32 [n, C, H, W] in 0..1."""
    shared: Shared
    """Remembers values across the run's explainers and models, whose members can differ: key by `digests`."""

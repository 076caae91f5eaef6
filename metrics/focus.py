"""Focus: localisation with no mask, on mosaics in which the place of each class is known."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from bench.core import Count, NotApplicable, Undefined, metric
from bench.core.needs import Background, Explain

from .reading import on_host, read, share_inside


@metric(
    higher_is_better=True,
    family="localisation",
    source="Arias-Duart et al. (2022), Focus! Rating XAI methods and finding biases",
    quantus="Focus",
    needs=("explain", "background", "rng"),
    bounds=(0, 1),
    reduction="the mean over the mosaics",
    caveat="A mosaic shows its images at half size, which the model may not have been trained on.",
)
def focus(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    background: Background,
    rng: np.random.Generator,
    mosaics: Count = 3,
) -> list[float]:
    """In mosaics of four images, two of them of the target class, the share of the positive attribution
    that falls on those two; chance is 0.5.

    The two are the image itself and a background image of the class, or the image twice if there is none.
    """
    read(maps)
    if min(images.shape[2:]) < 2:
        raise NotApplicable("the image is too small to divide into four")
    of_target = background.labels == targets
    alike, others = background.images[of_target], background.images[~of_target]
    if not len(others):
        raise NotApplicable("the background has no image of another class")
    built = [_mosaic(images[0], alike if len(alike) else images, others, rng) for _ in range(mosaics)]
    explanation = explain(torch.stack([mosaic for mosaic, _ in built]), targets.expand(mosaics))
    # With the target's quadrants as the mask, Focus is relevance mass.
    shares = [
        share_inside(positive, mask)
        for positive, (_, mask) in zip(on_host(explanation.additive().clamp(min=0)), built, strict=True)
        if positive.any()
    ]
    if not shares:
        raise Undefined("no mosaic's map has positive attribution")
    return [float(np.mean(shares))]


def _mosaic(
    image: Tensor, alike: Tensor, others: Tensor, rng: np.random.Generator
) -> tuple[Tensor, np.ndarray]:
    """A mosaic in the shape of `image` [C, H, W], and the [H, W] mask of its target's quadrants."""
    tiles = [
        image,
        alike[rng.integers(len(alike))],
        *others[rng.choice(len(others), 2, replace=len(others) < 2)],
    ]
    height, width = image.shape[1:]
    rows, columns = (
        (slice(height // 2), slice(height // 2, None)),
        (slice(width // 2), slice(width // 2, None)),
    )
    mosaic, mask = torch.empty_like(image), np.zeros((height, width), dtype=bool)
    for quadrant, tile in enumerate(rng.permutation(4)):
        place = rows[quadrant // 2], columns[quadrant % 2]
        mosaic[:, *place] = interpolate(tiles[tile][None], mask[place].shape, mode="area")[0]
        mask[place] = tile < 2
    return mosaic, mask

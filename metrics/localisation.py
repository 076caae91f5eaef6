"""How well a map falls on the object's mask."""

from typing import Literal

import numpy as np
from torch import Tensor, nn

from bench.core import Count, Explanation, Undefined, metric
from bench.core.correlation import ranks

from .reading import flat, share_inside


def _inside(masks: Tensor) -> np.ndarray:
    return masks.numpy(force=True).ravel()


def _share_of_highest(values: np.ndarray, inside: np.ndarray, k: int, rng: np.random.Generator) -> float:
    """Of the `k` highest `values`, the share that is `inside`. `rng` breaks a tie for the last places."""
    lowest = np.partition(values, -k)[-k]
    above, tied = values > lowest, values == lowest
    places = k - np.count_nonzero(above)
    if np.count_nonzero(tied) > places:
        shuffled = rng.permutation(len(values))
        tied[shuffled[tied[shuffled]][places:]] = False
    return float(np.count_nonzero((above | tied) & inside) / k)


@metric(
    higher_is_better=True,
    family="localisation",
    source="Zhang et al. (2018), Top-down neural attention by excitation backprop",
    quantus="PointingGame",
    needs=("masks", "rng"),
    bounds=(0, 1),
    binary=True,
    caveat="Where objects are centred, a fixed central blob scores well: compare with the controls.",
)
def pointing_game(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    masks: Tensor,
    rng: np.random.Generator,
    order: Literal["signed", "absolute"] = "signed",
) -> list[float]:
    """1 if the map's highest pixel is inside the mask, else 0.

    Of several equally high pixels, one is drawn.
    """
    values = flat(maps, order)
    peaks = np.flatnonzero(values == values.max())
    if len(peaks) == len(values):
        raise Undefined("the map is constant, so it points nowhere")
    return [float(_inside(masks)[peaks[rng.integers(len(peaks))]])]


@metric(
    higher_is_better=True,
    family="localisation",
    source="Arras et al. (2022), CLEVR-XAI",
    quantus="RelevanceMassAccuracy",
    needs=("masks", "explanation"),
    bounds=(0, 1),
    caveat="Where objects are centred, a fixed central blob scores well: compare with the controls.",
)
def relevance_mass(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    masks: Tensor,
    explanation: Explanation,
) -> list[float]:
    """The share of the map's positive attribution that is inside the mask."""
    positive = np.maximum(flat(explanation.additive()), 0)
    if not positive.any():
        raise Undefined("the map has no positive attribution")
    return [share_inside(positive, _inside(masks))]


@metric(
    higher_is_better=True,
    family="localisation",
    source="Arras et al. (2022), CLEVR-XAI",
    quantus="RelevanceRankAccuracy",
    needs=("masks", "rng"),
    bounds=(0, 1),
    caveat="Where objects are centred, a fixed central blob scores well: compare with the controls.",
)
def relevance_rank(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    masks: Tensor,
    rng: np.random.Generator,
    order: Literal["signed", "absolute"] = "signed",
) -> list[float]:
    """The share of the map's k highest pixels that are inside the mask, where k is the mask's area."""
    inside = _inside(masks)
    return [_share_of_highest(flat(maps, order), inside, int(np.count_nonzero(inside)), rng)]


@metric(
    higher_is_better=True,
    family="localisation",
    source="Theiner et al. (2022), Interpretable semantic photo geolocation",
    quantus="TopKIntersection",
    needs=("masks", "rng"),
    bounds=(0, 1),
    caveat="Where objects are centred, a fixed central blob scores well: compare with the controls.",
)
def top_k_intersection(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    masks: Tensor,
    rng: np.random.Generator,
    k: Count | None = None,
    order: Literal["signed", "absolute"] = "signed",
) -> list[float]:
    """The share of the map's `k` highest pixels that are inside the mask.

    By default `k` is 1,000, or a tenth of the image if that is fewer.
    """
    pixels = maps.numel()
    k = k or min(1000, max(1, pixels // 10))
    if k > pixels:
        raise Undefined(f"k is {k}, and the image has only {pixels} pixels")
    return [_share_of_highest(flat(maps, order), _inside(masks), k, rng)]


@metric(
    higher_is_better=True,
    family="localisation",
    source="Kohlbrenner et al. (2020), Towards best practice in explaining neural network decisions with LRP",
    quantus="AttributionLocalisation",
    needs=("masks", "explanation"),
    bounds=(0, 1),
    caveat="Where objects are centred, a fixed central blob scores well: compare with the controls.",
)
def attribution_localisation(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    masks: Tensor,
    explanation: Explanation,
) -> list[float]:
    """The share of the map's magnitude, for or against the class, that is inside the mask."""
    return [share_inside(flat(explanation.additive(), "absolute"), _inside(masks))]


@metric(
    higher_is_better=True,
    family="localisation",
    source="Fawcett (2006), An introduction to ROC analysis",
    quantus="AUC",
    needs=("masks",),
    bounds=(0, 1),
    caveat="Where objects are centred, a fixed central blob scores well: compare with the controls.",
)
def localisation_auc(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    masks: Tensor,
    order: Literal["signed", "absolute"] = "signed",
) -> list[float]:
    """The area under the ROC curve of the map as a detector of the mask's pixels; chance is 0.5."""
    inside = _inside(masks)
    if inside.all():
        raise Undefined("the mask covers the whole image")
    # The area is the Mann-Whitney statistic: how often a pixel inside outranks one outside.
    within = ranks(flat(maps, order))[inside]
    return [float((within.mean() - (len(within) + 1) / 2) / (len(inside) - len(within)))]

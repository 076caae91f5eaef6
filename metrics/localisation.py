"""How well a map falls on the object's mask."""

from typing import Literal

import numpy as np
from torch import Tensor, nn

from bench.core import Count, Explanation, Undefined, metric

from .quantus_adapter import quantus_score
from .reading import on_host, peak_scaled, places, read


def _against_mask(name: str, values: Tensor, masks: Tensor, **settings: object) -> list[float]:
    return [quantus_score(name, peak_scaled(on_host(values)), masks[0].cpu().numpy(), **settings)]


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
    values = read(maps, order)
    if values.min() == values.max():
        raise Undefined("the map is constant, so it points nowhere")
    peaks = (values.flatten() == values.max()).nonzero()
    pointer = values.new_zeros(values.numel())
    pointer[peaks[rng.integers(len(peaks))]] = 1
    return _against_mask("PointingGame", pointer.view(values.shape), masks)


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
    positive = read(explanation.additive()).clamp(min=0)
    if not positive.any():
        raise Undefined("the map has no positive attribution")
    return _against_mask("RelevanceMassAccuracy", positive, masks)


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
    return _against_mask("RelevanceRankAccuracy", -places(read(maps, order), rng), masks)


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
    return _against_mask("TopKIntersection", -places(read(maps, order), rng), masks, k=k)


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
    return _against_mask("AttributionLocalisation", read(explanation.additive(), "absolute"), masks)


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
    if masks.all():
        raise Undefined("the mask covers the whole image")
    return _against_mask("AUC", read(maps, order), masks)

"""Sanity checks: a map should change when the model's weights, or the target, do."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from bench.core import Count, NotApplicable, Positive, Score, Undefined, metric
from bench.core.correlation import spearman
from bench.core.needs import Explain, Shared
from bench.core.prepared import Prepared

from .layers import random_weights, weighted_layers, with_weights
from .reading import Order, on_host, read


@metric(
    higher_is_better=False,
    family="randomisation",
    source="Adebayo et al. (2018), Sanity checks for saliency maps",
    quantus="MPRT",
    needs=("explain", "shared", "rng"),
    stream="random weights",
    bounds=(-1, 1),
    reduction="the mean over the stages",
    caveat="A map that ignores the model scores 1. Noise in a map lowers the score without making it truer.",
)
def model_randomisation(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    shared: Shared,
    rng: np.random.Generator,
    stages: Count = 5,
    start: Literal["output", "input"] = "output",
    order: Literal["signed", "absolute"] = "absolute",
) -> list[Score]:
    """The mean rank correlation between the map and the maps of the model with more and more of its layers
    made random.

    The layers are randomised in at most `stages` equal stages, from the end that `start` names.
    """
    before = _varied(maps, order)
    models = _random_models(model, stages, start, rng, shared)
    return _cascade(before, lambda copy: explain(images, targets, model=copy).maps, models, order)


@metric(
    higher_is_better=False,
    family="randomisation",
    source="Hedström et al. (2023), Sanity checks revisited",
    quantus="SmoothMPRT",
    needs=("explain", "shared", "rng"),
    stream="random weights",
    bounds=(-1, 1),
    reduction="the mean over the stages",
    caveat="A map that ignores the model scores 1.",
)
def smooth_model_randomisation(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    shared: Shared,
    rng: np.random.Generator,
    samples: Count = 4,
    noise: Positive = 0.1,
    stages: Count = 3,
    start: Literal["output", "input"] = "input",
    order: Literal["signed", "absolute"] = "absolute",
) -> list[Score]:
    """`model_randomisation` of maps that are averaged over noisy copies of the image, so that a map gains
    less by being noisy.

    Of the `samples` copies, one is the image itself. The others have Gaussian noise whose standard
    deviation is `noise` times the image's range.
    """
    read(maps)
    # From a child generator, which leaves the weights' draws as the other metrics of the stream have them.
    draws = images.new_tensor(rng.spawn(1)[0].standard_normal((samples - 1, *images.shape[1:])))
    copies = torch.cat([images, (images + noise * (images.max() - images.min()) * draws).clamp(0, 1)])

    def smoothed(copy: Prepared | None) -> Tensor:
        return explain(copies, targets.expand(samples), model=copy).maps.double().mean(0, keepdim=True)

    before = _varied(smoothed(None), order)
    return _cascade(before, smoothed, _random_models(model, stages, start, rng, shared), order)


@metric(
    higher_is_better=True,
    family="randomisation",
    source="Hedström et al. (2023), Sanity checks revisited",
    quantus="EfficientMPRT",
    needs=("explain", "shared", "rng"),
    stream="random weights",
    bounds=(-1, None),
    caveat="A map that ignores the model scores 0.",
)
def efficient_model_randomisation(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    shared: Shared,
    rng: np.random.Generator,
    bins: Count = 100,
) -> list[float]:
    """The relative rise in the entropy of the map's histogram when all the model's weights are random."""
    before = _entropy(on_host(read(maps)), bins)
    if before == 0:
        raise Undefined("the map's histogram has no entropy to rise from")
    [copy] = _random_models(model, 1, "input", rng, shared)
    return [_entropy(on_host(explain(images, targets, model=copy).maps), bins) / before - 1]


@metric(
    higher_is_better=False,
    family="randomisation",
    source="Sixt et al. (2020), When explanations lie",
    quantus="RandomLogit",
    needs=("explain", "rng"),
    bounds=(-1, 1),
    caveat="A map that ignores the target scores 1.",
)
def random_logit(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    rng: np.random.Generator,
    order: Literal["signed", "absolute"] = "signed",
) -> list[float]:
    """The rank correlation between the map and the map of another class, drawn at random."""
    before = _varied(maps, order)
    other = (targets + int(rng.integers(1, model.net.outputs))) % model.net.outputs
    return [_likeness(before, explain(images, other).maps, order)]


def _random_models(
    model: Prepared, stages: int, start: str, rng: np.random.Generator, shared: Shared
) -> Iterator[Prepared]:
    """A copy of the model for each stage, with that stage's layers and all the earlier ones random."""
    layers = weighted_layers(model)[:: -1 if start == "output" else 1]
    if not layers:
        raise NotApplicable("the model has no weights to randomise")
    drawn = shared("random weights", lambda: random_weights(model, rng))
    stand_ins = dict(zip(model.parameters(), drawn, strict=True))
    stages = min(stages, len(layers))
    for stage in range(1, stages + 1):
        reached = layers[: len(layers) * stage // stages]
        weights = (weight for layer in reached for weight in layer.parameters(recurse=False))
        yield with_weights(model, {weight: stand_ins[weight] for weight in weights})


def _cascade(
    before: np.ndarray, maps_of: Callable[[Prepared], Tensor], models: Iterator[Prepared], order: Order
) -> list[Score]:
    likenesses = [_likeness(before, maps_of(copy), order) for copy in models]
    return [Score(float(np.mean(likenesses)), curve=[1, *likenesses])]


def _varied(maps: Tensor, order: Order) -> np.ndarray:
    values = on_host(read(maps, order))
    if np.ptp(values) == 0:
        raise Undefined("the map is constant")
    return values


def _likeness(before: np.ndarray, maps: Tensor, order: Order) -> float:
    """A map that has gone flat keeps nothing of the original, and so counts as 0."""
    after = on_host(maps.abs() if order == "absolute" else maps)
    return spearman(before, after) if np.ptp(after) else 0.0


def _entropy(values: np.ndarray, bins: int) -> float:
    if np.ptp(values) == 0:
        return 0.0
    return float(entr(np.histogram(values, bins)[0] / values.size).sum())

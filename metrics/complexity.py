"""How concentrated a map is. These describe a map, and say nothing of whether it is true."""

from torch import Tensor, nn

from bench.core import Share, metric

from .quantus_adapter import quantus_score
from .reading import on_host, peak_scaled, read


@metric(
    higher_is_better=True,
    family="complexity",
    source="Chalasani et al. (2020), Concise explanations of neural networks using adversarial training",
    quantus="Sparseness",
    bounds=(0, 1),
    caveat="Describes a map and cannot recommend it: cubing a map makes it sparser and no truer.",
)
def sparseness(model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor) -> list[float]:
    """The Gini index of the map's magnitudes: 0 if all pixels are equal, near 1 if one pixel has it all."""
    magnitudes = on_host(read(maps, "absolute"))
    # Quantus adds 1e-7 to every pixel, which is negligible only beside a mean of about 1.
    return [max(0.0, quantus_score("Sparseness", magnitudes / magnitudes.mean()))]


@metric(
    higher_is_better=False,
    family="complexity",
    source="Bhatt et al. (2020), Evaluating and aggregating feature-based model explanations",
    quantus="Complexity",
    bounds=(0, None),
    caveat="Describes a map and cannot recommend it: cubing a map makes it simpler and no truer.",
)
def complexity(model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor) -> list[float]:
    """The entropy, in nats, of each pixel's share of the map's magnitude."""
    return [max(0.0, quantus_score("Complexity", on_host(read(maps, "absolute"))))]


@metric(
    higher_is_better=False,
    family="complexity",
    source="Nguyen and Rodríguez Martínez (2020), On quantitative aspects of model interpretability",
    quantus="EffectiveComplexity",
    bounds=(0, None),
    caveat="Describes a map and cannot recommend it.",
)
def effective_complexity(
    model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor, *, threshold: Share = 1e-5
) -> list[float]:
    """The number of pixels whose magnitude is above `threshold` times the map's largest."""
    return [quantus_score("EffectiveComplexity", peak_scaled(on_host(read(maps, "absolute"))), eps=threshold)]

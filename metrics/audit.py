"""The audit: how much of a map falls where a skin classifier should not be looking."""

import numpy as np
from torch import Tensor, nn

from bench.core import Explanation, NotApplicable, metric
from bench.core.needs import Shared
from bench.core.regions import find_hair, find_lesion, find_rim

from .reading import on_host, read

_DETECTORS = {"mask": find_lesion, "hair": find_hair, "rim": find_rim}
_WORDS = {"mask": "lesion", "hair": "hair", "rim": "dark rim"}


class _Parts:
    """An image's regions as [H, W] bool: the user's mask where there is one, and otherwise detected."""

    def __init__(self, images: Tensor, regions: dict[str, Tensor], shared: Shared) -> None:
        self._images, self._regions, self._shared = images, regions, shared

    def optional(self, name: str) -> np.ndarray:
        if name in self._regions:
            return self._regions[name][0].cpu().numpy()
        return self._shared(("region", name), lambda: _DETECTORS[name](self._images[0].cpu().numpy()))

    def required(self, name: str) -> np.ndarray:
        """A region without which the metric has no meaning."""
        region = self.optional(name)
        if not region.any():
            word = _WORDS[name]
            raise NotApplicable(f"the {word} mask is empty" if name in self._regions else f"found no {word}")
        return region


def _relative_share(explanation: Explanation, region: np.ndarray, what: str) -> list[float]:
    """The region's share of the map's magnitude, over its share of the image's area."""
    if not region.any():
        raise NotApplicable(f"the image has no {what}")
    magnitude = on_host(read(explanation.additive(), "absolute"))
    return [float(magnitude[region].mean() / magnitude.mean())]


@metric(
    higher_is_better=False,
    ranked=False,
    family="audit",
    source="Perera et al. (2024), doi 10.5220/0012575400003657",
    needs=("regions", "explanation", "shared"),
    bounds=(0, None),
    caveat="An even map scores 1. Compare models under one explainer: a high value may be the truth.",
)
def hair_over_lesion(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    regions: dict[str, Tensor],
    explanation: Explanation,
    shared: Shared,
) -> list[float]:
    """The share of attribution on hair that crosses the lesion, over its share of the image's area."""
    parts = _Parts(images, regions, shared)
    return _relative_share(
        explanation, parts.required("hair") & parts.required("mask"), "hair over the lesion"
    )


@metric(
    higher_is_better=False,
    ranked=False,
    family="audit",
    source="Perera et al. (2024), doi 10.5220/0012575400003657",
    needs=("regions", "explanation", "shared"),
    bounds=(0, None),
    caveat="An even map scores 1. Compare models under one explainer: a high value may be the truth.",
)
def hair_beside_lesion(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    regions: dict[str, Tensor],
    explanation: Explanation,
    shared: Shared,
) -> list[float]:
    """The share of attribution on hair outside the lesion, over its share of the image's area."""
    parts = _Parts(images, regions, shared)
    return _relative_share(
        explanation, parts.required("hair") & ~parts.required("mask"), "hair beside the lesion"
    )


@metric(
    higher_is_better=False,
    ranked=False,
    family="audit",
    source="Perera et al. (2024), doi 10.5220/0012575400003657",
    needs=("regions", "explanation", "shared"),
    bounds=(0, None),
    caveat="An even map scores 1. Compare models under one explainer: a high value may be the truth.",
)
def dark_rim(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    regions: dict[str, Tensor],
    explanation: Explanation,
    shared: Shared,
) -> list[float]:
    """The share of attribution on the dermatoscope's dark rim, over its share of the image's area."""
    parts = _Parts(images, regions, shared)
    return _relative_share(explanation, parts.required("rim"), "dark rim")


@metric(
    higher_is_better=False,
    ranked=False,
    family="audit",
    source="Perera et al. (2024), doi 10.5220/0012575400003657",
    needs=("regions", "explanation", "shared"),
    bounds=(0, None),
    caveat="An even map scores 1. Compare models under one explainer: a high value may be the truth.",
)
def healthy_skin(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    regions: dict[str, Tensor],
    explanation: Explanation,
    shared: Shared,
) -> list[float]:
    """The share of attribution on bare skin outside the lesion, over its share of the image's area."""
    parts = _Parts(images, regions, shared)
    covered = parts.required("mask") | parts.optional("hair") | parts.optional("rim")
    return _relative_share(explanation, ~covered, "bare skin outside the lesion")

"""How much a map changes when the image barely does."""

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Fill, Positive, Share, metric
from bench.core.needs import Explain, Shared
from bench.core.removal import fill_for

from .nearby import before_and_after, noisy_copies, steepest
from .reading import norms, on_host, peak_scaled


@metric(
    higher_is_better=False,
    family="robustness",
    source="Yeh et al. (2019), On the (in)fidelity and sensitivity of explanations",
    quantus="MaxSensitivity",
    needs=("explain", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="A map that ignores the image scores 0, and one with a large offset, as RISE's has, scores low: "
    "compare with the controls.",
)
def max_sensitivity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    shared: Shared,
    rng: np.random.Generator,
    samples: Count = 5,
    radius: Positive = 0.02,
) -> list[float]:
    """The largest relative change in the map when uniform noise, of up to `radius`, is added to the image.

    max of ‖e′ − e‖₂ / ‖e‖₂ over `samples` noisy copies.
    """
    nearby = noisy_copies(images, samples, radius, rng, shared)
    before, after = before_and_after(maps, nearby, targets, explain)
    return [float(norms(after - before).max() / norms(before)[0])]


@metric(
    higher_is_better=False,
    family="robustness",
    source="Yeh et al. (2019), On the (in)fidelity and sensitivity of explanations",
    quantus="AvgSensitivity",
    needs=("explain", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="A map that ignores the image scores 0, and one with a large offset, as RISE's has, scores low: "
    "compare with the controls.",
)
def avg_sensitivity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    shared: Shared,
    rng: np.random.Generator,
    samples: Count = 5,
    radius: Positive = 0.02,
) -> list[float]:
    """The mean relative change in the map when uniform noise, of up to `radius`, is added to the image.

    The mean of ‖e′ − e‖₂ / ‖e‖₂ over `samples` noisy copies.
    """
    nearby = noisy_copies(images, samples, radius, rng, shared)
    before, after = before_and_after(maps, nearby, targets, explain)
    return [float(norms(after - before).mean() / norms(before)[0])]


@metric(
    higher_is_better=False,
    family="robustness",
    source="Alvarez-Melis and Jaakkola (2018), On the robustness of interpretability methods",
    quantus="LocalLipschitzEstimate",
    needs=("explain", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="A map that ignores the image scores 0, and one with a large offset, as RISE's has, scores low: "
    "compare with the controls.",
)
def local_lipschitz(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    shared: Shared,
    rng: np.random.Generator,
    samples: Count = 5,
    radius: Positive = 0.02,
) -> list[float]:
    """The largest change in the map for each unit of noise added to the image.

    max of ‖e′ − e‖₂ / ‖x′ − x‖₂ over `samples` noisy copies, with each map over its largest magnitude.
    """
    nearby = noisy_copies(images, samples, radius, rng, shared)
    before, after = before_and_after(maps, nearby, targets, explain)
    return steepest(norms(peak_scaled(after) - peak_scaled(before)), norms(on_host(nearby - images)))


@metric(
    higher_is_better=False,
    family="robustness",
    source="Montavon et al. (2018), Methods for interpreting and understanding deep neural networks",
    quantus="Continuity",
    needs=("explain",),
    bounds=(0, None),
    caveat="A map that ignores the image scores 0, and one with a large offset, as RISE's has, scores low: "
    "compare with the controls.",
)
def continuity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    steps: Count = 2,
    reach: Share = 0.1,
    fill: Fill = "mean",
) -> list[float]:
    """The largest change in the map's magnitudes for each unit of change in the image, as it slides sideways.

    max of ‖|e′| − |e|‖₁ / ‖x′ − x‖₂, with each map over its largest magnitude. The image slides each way in
    `steps` steps, as far as `reach` of its width.
    """
    width = images.shape[3]
    distances = {max(1, round(reach * width * step / steps)) for step in range(1, steps + 1)}
    filler = fill_for(images[0], fill)[None]
    strip = torch.cat([filler.flip(3), images, filler.flip(3)], 3)
    slid = torch.cat(
        [strip.narrow(3, width + way * far, width) for far in sorted(distances) for way in (-1, 1)]
    )
    before, after = (np.abs(peak_scaled(values)) for values in before_and_after(maps, slid, targets, explain))
    return steepest(np.abs(after - before).sum((1, 2)), norms(on_host(slid - images)))

"""How much a map changes when the image barely does.

All but `continuity` draw from one stream, so with equal options they explain the same nearby images, once.
"""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Fill, NotApplicable, Positive, Share, Undefined, metric
from bench.core.needs import Explain, Shared
from bench.core.passes import Passes
from bench.core.prepared import Prepared
from bench.core.removal import fill_for

from .layers import weighted_layers
from .reading import norms, on_host, peak_scaled, read
from .removing import intact_logits

_FLOOR = 1e-6
"""What stands in for a divisor of 0 in a relative change."""


@metric(
    higher_is_better=False,
    family="robustness",
    source="Yeh et al. (2019), On the (in)fidelity and sensitivity of explanations",
    quantus="MaxSensitivity",
    needs=("explain", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="A map that ignores the image scores 0: compare with the controls.",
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
    before, after = _maps(maps, _nearby(images, samples, radius, rng, shared), targets, explain)
    return [float(norms(after - before).max() / norms(before)[0])]


@metric(
    higher_is_better=False,
    family="robustness",
    source="Yeh et al. (2019), On the (in)fidelity and sensitivity of explanations",
    quantus="AvgSensitivity",
    needs=("explain", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="A map that ignores the image scores 0: compare with the controls.",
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
    before, after = _maps(maps, _nearby(images, samples, radius, rng, shared), targets, explain)
    return [float(norms(after - before).mean() / norms(before)[0])]


@metric(
    higher_is_better=False,
    family="robustness",
    source="Alvarez-Melis and Jaakkola (2018), On the robustness of interpretability methods",
    quantus="LocalLipschitzEstimate",
    needs=("explain", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="A map that ignores the image scores 0: compare with the controls.",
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
    nearby = _nearby(images, samples, radius, rng, shared)
    before, after = _maps(maps, nearby, targets, explain)
    return _steepest(norms(peak_scaled(after) - peak_scaled(before)), norms(on_host(nearby - images)))


@metric(
    higher_is_better=False,
    family="robustness",
    source="Montavon et al. (2018), Methods for interpreting and understanding deep neural networks",
    quantus="Continuity",
    needs=("explain",),
    bounds=(0, None),
    caveat="A map that ignores the image scores 0: compare with the controls.",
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
    before, after = (np.abs(peak_scaled(values)) for values in _maps(maps, slid, targets, explain))
    return _steepest(np.abs(after - before).sum((1, 2)), norms(on_host(slid - images)))


@metric(
    higher_is_better=False,
    family="robustness",
    source="Agarwal et al. (2022), Rethinking stability for attribution-based explanations",
    quantus="RelativeInputStability",
    needs=("explain", "passes", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="It divides by the map pixel by pixel, so the pixels nearest to zero decide it.",
)
def relative_input_stability(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    samples: Count = 5,
    radius: Positive = 0.02,
) -> list[float]:
    """The largest relative change in the map for each relative change in the image, over noisy copies that
    keep the prediction.

    max of ‖(e′ − e) / e‖₂ / ‖(x′ − x) / x‖₂.
    """
    nearby, _ = _nearby_alike(images, samples, radius, rng, passes, shared)
    return _steepest(
        _map_changes(maps, nearby, targets, explain), _relative(on_host(images), on_host(nearby))
    )


@metric(
    higher_is_better=False,
    family="robustness",
    source="Agarwal et al. (2022), Rethinking stability for attribution-based explanations",
    quantus="RelativeOutputStability",
    needs=("explain", "passes", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="It divides by the map pixel by pixel, so the pixels nearest to zero decide it.",
)
def relative_output_stability(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    samples: Count = 5,
    radius: Positive = 0.02,
) -> list[float]:
    """The largest relative change in the map for each unit of change in the logits, over noisy copies that
    keep the prediction.

    max of ‖(e′ − e) / e‖₂ / ‖h′ − h‖₂.
    """
    nearby, logits = _nearby_alike(images, samples, radius, rng, passes, shared)
    changes = norms(on_host(logits - intact_logits(images, passes, shared)))
    return _steepest(_map_changes(maps, nearby, targets, explain), changes)


@metric(
    higher_is_better=False,
    family="robustness",
    source="Agarwal et al. (2022), Rethinking stability for attribution-based explanations",
    quantus="RelativeRepresentationStability",
    needs=("explain", "passes", "shared", "rng"),
    stream="nearby",
    bounds=(0, None),
    caveat="It divides by the map pixel by pixel, so the pixels nearest to zero decide it.",
)
def relative_representation_stability(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explain: Explain,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    samples: Count = 5,
    radius: Positive = 0.02,
) -> list[float]:
    """The largest relative change in the map for each relative change in the model's last features, over
    noisy copies that keep the prediction.

    max of ‖(e′ − e) / e‖₂ / ‖(z′ − z) / z‖₂, where z is the input of the last layer that has weights.
    """
    nearby, _ = _nearby_alike(images, samples, radius, rng, passes, shared)
    features = shared(
        ("nearby features", samples, radius), lambda: _features(model, torch.cat([images, nearby]))
    )
    return _steepest(_map_changes(maps, nearby, targets, explain), _relative(features[:1], features[1:]))


def _nearby(images: Tensor, samples: int, radius: float, rng: np.random.Generator, shared: Shared) -> Tensor:
    """[samples, C, H, W]: noisy copies of the image, still in 0..1."""

    def draw() -> Tensor:
        noise = 2 * rng.random((samples, *images.shape[1:]), dtype=np.float32) - 1
        return (images + radius * images.new_tensor(noise)).clamp(0, 1)

    return shared(("nearby", samples, radius), draw)


def _nearby_alike(
    images: Tensor, samples: int, radius: float, rng: np.random.Generator, passes: Passes, shared: Shared
) -> tuple[Tensor, Tensor]:
    """The noisy copies that keep the image's predicted class, and their logits."""
    nearby = _nearby(images, samples, radius, rng, shared)
    logits = shared(("nearby logits", samples, radius), lambda: passes(nearby))
    alike = logits.argmax(1) == intact_logits(images, passes, shared).argmax(1)
    if not alike.any():
        raise Undefined("the noise changes the prediction in every copy")
    return nearby[alike], logits[alike]


def _maps(maps: Tensor, copies: Tensor, targets: Tensor, explain: Explain) -> tuple[np.ndarray, np.ndarray]:
    """The image's map [1, H, W], and those of its `copies` [M, H, W]."""
    return on_host(read(maps))[None], on_host(explain(copies, targets.expand(len(copies))).maps)


def _map_changes(maps: Tensor, copies: Tensor, targets: Tensor, explain: Explain) -> np.ndarray:
    before, after = _maps(maps, copies, targets, explain)
    # In units of the peak, or else the floor would make the score depend on the map's units.
    peak = np.abs(before).max()
    return _relative(before / peak, after / peak)


def _relative(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return norms((after - before) / np.where(before == 0, _FLOOR, before))


def _steepest(changes: np.ndarray, causes: np.ndarray) -> list[float]:
    if not causes.any():
        raise Undefined("no altered copy changes what the map's change is divided by")
    return [float((changes[causes > 0] / causes[causes > 0]).max())]


@torch.no_grad()
def _features(model: Prepared, images: Tensor) -> np.ndarray:
    """[M, features]: what enters the last layer with weights, for each image."""
    layers = weighted_layers(model)
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in layers):
        raise NotApplicable("the features inside TorchScript cannot be read")
    last: list[Tensor] = []

    def remember(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        last[:] = inputs[:1]

    def features_of(image: Tensor) -> Tensor:
        model(image[None])
        if not last:
            raise NotApplicable("the model has no layer with weights")
        return last[0].flatten().float()

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(remember))
        return on_host(torch.stack([features_of(image) for image in images]))

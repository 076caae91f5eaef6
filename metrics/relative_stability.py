"""A map's relative change under noise, against that of the image, the logits or the last features."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, NotApplicable, Positive, Undefined, metric
from bench.core.needs import Explain, Shared
from bench.core.passes import Passes
from bench.core.prepared import Prepared

from .layers import weighted_layers
from .nearby import before_and_after, noisy_copies, steepest
from .reading import norms, on_host
from .removing import intact_logits

_FLOOR = 1e-6
"""What stands in for a divisor of 0 in a relative change."""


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
    return steepest(_map_changes(maps, nearby, targets, explain), _relative(on_host(images), on_host(nearby)))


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
    return steepest(_map_changes(maps, nearby, targets, explain), changes)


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
    return steepest(_map_changes(maps, nearby, targets, explain), _relative(features[:1], features[1:]))


def _nearby_alike(
    images: Tensor, samples: int, radius: float, rng: np.random.Generator, passes: Passes, shared: Shared
) -> tuple[Tensor, Tensor]:
    """The noisy copies that keep the image's predicted class, and their logits."""
    nearby = noisy_copies(images, samples, radius, rng, shared)
    logits = shared(("nearby logits", samples, radius), lambda: passes(nearby))
    alike = logits.argmax(1) == intact_logits(images, passes, shared).argmax(1)
    if not alike.any():
        raise Undefined("the noise changes the prediction in every copy")
    return nearby[alike], logits[alike]


def _map_changes(maps: Tensor, copies: Tensor, targets: Tensor, explain: Explain) -> np.ndarray:
    before, after = before_and_after(maps, copies, targets, explain)
    # In units of the peak, or else the floor would make the score depend on the map's units.
    peak = np.abs(before).max()
    return _relative(before / peak, after / peak)


def _relative(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return norms((after - before) / np.where(before == 0, _FLOOR, before))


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

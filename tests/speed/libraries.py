"""For each built-in explainer and metric that a library also has: that library, called directly.

An explainer's call takes (peer, images, targets), and a metric's also takes maps and masks.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
import shap
import torch
from captum import attr

from bench.core.removal import fill_for
from tests.quantus_oracle import library
from tests.speed.agreement import SAME, SAMPLED
from tests.speed.bed import DEVICE
from tests.speed.peer import Peer, by_mean, each, segments_of, summed


@dataclass(frozen=True)
class Library:
    name: str
    call: Callable
    limit: float | None
    """The least correlation between maps, or the largest gap between scores. None if not comparable."""


def captum(method, limit=SAME):
    return Library(
        f"Captum {method.__name__}", lambda peer, *given: peer.captum(method(peer.model), *given), limit
    )


def over_segments(method, limit, **options):
    @each
    def call(peer, image, target):
        mask = torch.as_tensor(segments_of(image), device=DEVICE)[None, None]
        return summed(
            method(peer.model).attribute(
                image[None],
                target=target,
                feature_mask=mask,
                perturbations_per_eval=peer.batch_size,
                **options,
            )
        )[0]

    return Library(f"Captum {method.__name__}", call, limit)


def noise_tunnel(kind):
    @each
    def call(peer, image, target):
        maps = attr.NoiseTunnel(attr.Saliency(peer.model)).attribute(
            image[None].clone().requires_grad_(),
            kind,
            50,
            min(peer.gradient_batch_size, 50),
            stdevs=0.15,
            target=target,
        )
        return summed(maps)[0]

    return Library("Captum NoiseTunnel", call, 0.3)


@each
def partition(peer, image, target):
    picture, fill = (x.permute(1, 2, 0).cpu().numpy() for x in (image, fill_for(image, "blur")))
    method = shap.PartitionExplainer(
        lambda pictures: peer.from_host(pictures)[:, target].cpu().numpy(),
        shap.maskers.Image(fill, picture.shape),
    )
    return method(picture[None], max_evals=peer.samples // 2, batch_size=50, silent=True).values[0].sum(-1)


@each
def expected_gradients(peer, image, target):
    """Of the top class, which is the target."""
    method = shap.GradientExplainer(peer.model, peer.background, batch_size=peer.gradient_batch_size)
    return method.shap_values(image[None], nsamples=peer.samples // 5, ranked_outputs=1)[0][0].sum((0, 3))


@each
def deeplift_shap(peer, image, target):
    method = attr.DeepLiftShap(peer.model)
    return summed(method.attribute(image[None].clone().requires_grad_(), peer.background[:20], target))[0]


def lrp(peer, images, targets):
    attribution, composites = (
        pytest.importorskip(f"zennit.{name}") for name in ("attribution", "composites")
    )

    def one_hot(target):
        return lambda logits: logits * torch.eye(logits.shape[1], device=DEVICE)[target]

    batches = zip(*(part.split(peer.gradient_batch_size) for part in (images, targets)), strict=True)
    with attribution.Gradient(peer.model, composites.EpsilonPlus(zero_params="bias")) as method:
        maps = [method(x.clone().requires_grad_(), one_hot(y))[1] for x, y in batches]
    # Zennit treats the normalisation as a plain derivative, which scales each channel.
    return summed(torch.cat(maps) * peer.model.pixel_std)


def guided_grad_cam(peer, images, targets):
    method = attr.GuidedGradCam(peer.model, peer.last_layer)
    return peer.captum(method, images, targets, interpolate_mode="bilinear")


EXPLAINERS = {
    "saliency": captum(attr.Saliency),
    "input_x_gradient": captum(attr.InputXGradient),
    "integrated_gradients": Library("Captum IntegratedGradients", Peer.integrated_gradients, SAME),
    "guided_backprop": captum(attr.GuidedBackprop),
    "deconvolution": captum(attr.Deconvolution),
    "smoothgrad": noise_tunnel("smoothgrad"),
    "vargrad": noise_tunnel("vargrad"),
    "shap_gradient": Library("shap GradientExplainer", expected_gradients, 0.3),
    # Through max pooling, the maps of Captum 0.9 do not add up to the change in the logit.
    "deeplift": captum(attr.DeepLift, None),
    "deeplift_shap": Library("Captum DeepLiftShap", deeplift_shap, None),
    "lrp": Library("Zennit EpsilonPlus", lrp, SAME),
    "grad_cam": Library("Captum LayerGradCam", Peer.grad_cam, SAME),
    "guided_grad_cam": Library("Captum GuidedGradCam", guided_grad_cam, SAME),
    "lime": Library("lime", Peer.lime, SAMPLED),
    "kernel_shap": Library("shap KernelExplainer", Peer.kernel_shap, SAMPLED),
    "shap_partition": Library("shap PartitionExplainer", partition, SAMPLED),
    "occlusion": Library("Captum Occlusion", Peer.occlusion, SAME),
    "feature_ablation": over_segments(attr.FeatureAblation, SAME),
    "shapley_sampling": over_segments(attr.ShapleyValueSampling, 0.5, n_samples=25),
}


def quantus(name, limit, explain=None, **settings):
    def call(peer, images, targets, maps, masks):
        return peer.quantus(name, images, targets, maps, explain, masks, **settings)

    return Library(f"Quantus {name}", call, limit)


def loop(method, limit):
    """Where Quantus removes single channels, or fails on colour images."""
    return Library("a PyTorch loop", lambda peer, *given: method(peer, *given[:3]), limit)


@each
def insertion(peer, image, target, values):
    return np.trapezoid(
        peer.removal_curve(image, target, values, fill_for(image, "mean"), restore=True), dx=1 / 50
    )


@each
def irof(peer, image, target, values):
    segments = segments_of(image)
    means = np.bincount(segments.ravel(), values.ravel()) / np.bincount(segments.ravel())
    removed = (-means).argsort().argsort()[segments] < np.arange(len(means) + 1)[:, None, None]
    logits = peer.without(image, torch.as_tensor(removed, device=DEVICE), fill_for(image, "mean"))
    curve = logits.softmax(1)[:, target].cpu().numpy()
    return 1 - np.trapezoid(curve / curve[0], dx=1 / len(means))


@each
def infidelity(peer, image, target, values):
    height, width = box = np.array(values.shape) // 5
    removed = np.zeros((101, *values.shape), dtype=bool)
    for mask, (top, left) in zip(
        removed[1:], peer.rng.integers(values.shape - box + 1, size=(100, 2)), strict=True
    ):
        mask[top : top + height, left : left + width] = True
    logits = peer.without(image, torch.as_tensor(removed, device=DEVICE), fill_for(image, "mean"))[:, target]
    drops, sums = (logits[0] - logits[1:]).cpu().numpy(), (removed[1:] * values).sum((1, 2))
    return 1 - max(0, sums @ drops) ** 2 / (sums @ sums * (drops @ drops))


def stability(peer, images, targets, maps):
    return 100 * (abs(peer.saliency(images, targets) - maps).max((1, 2)) <= 1e-5 * abs(maps).max((1, 2)))


def plain_passes(count):
    """Where Quantus's form of a metric does other work: the least that a script for ours would take."""

    def call(peer, images, *_):
        removed = torch.zeros(count, *images.shape[2:], dtype=torch.bool, device=DEVICE)
        return [peer.without(image, removed, fill_for(image, "mean")) for image in images]

    return Library(f"{count} plain passes", call, None)


def captum_maps(count):
    """The same, for a metric that explains again."""

    def call(peer, images, targets, *_):
        return peer.saliency(images.repeat(count, 1, 1, 1), targets.repeat(count))

    return Library(f"Captum, {count} more", call, None)


SPEARMAN = library().similarity_func.correlation_spearman
SCORED = {
    "completeness": "deeplift",
    "faithfulness_correlation": "input_x_gradient",
    "infidelity": "input_x_gradient",
}
"""The explainer whose maps a metric is timed on, where saliency would not do."""
METRICS = {
    "deletion": loop(Peer.deletion, 0.02),
    "insertion": loop(insertion, 0.02),
    "faithfulness_correlation": loop(Peer.faithfulness_correlation, 0.45),
    "irof": loop(irof, 0.02),
    "infidelity": loop(infidelity, 0.3),
    "stability": Library("Captum, once more", lambda peer, *given: stability(peer, *given[:3]), 0),
    "max_sensitivity": quantus("MaxSensitivity", 0.2, "saliency", nr_samples=5, lower_bound=0.02),
    "avg_sensitivity": quantus("AvgSensitivity", 0.2, "saliency", nr_samples=5, lower_bound=0.02),
    # Gaussian noise as strong as the uniform noise of `bench`.
    "local_lipschitz": quantus(
        "LocalLipschitzEstimate", 0.4, "saliency", nr_samples=5, perturb_std=0.02 / 3**0.5
    ),
    "sparseness": quantus("Sparseness", 0.005, normalise_func=by_mean),
    "complexity": quantus("Complexity", 0.005),
    "pointing_game": quantus("PointingGame", 0),
    "relevance_mass": quantus("RelevanceMassAccuracy", 0.005),
    "relevance_rank": quantus("RelevanceRankAccuracy", 0.005),
    "effective_complexity": quantus("EffectiveComplexity", 0.005),
    "top_k_intersection": quantus("TopKIntersection", 0.005),
    "attribution_localisation": quantus("AttributionLocalisation", 0.005),
    "localisation_auc": quantus("AUC", 0.005),
    "faithfulness_estimate": plain_passes(51),
    "monotonicity_correlation": plain_passes(101),
    "monotonicity": plain_passes(21),
    "region_perturbation": plain_passes(21),
    "selectivity": plain_passes(101),
    "sensitivity_n": plain_passes(201),
    "non_sensitivity": plain_passes(101),
    "input_invariance": captum_maps(1),
    "focus": captum_maps(3),
    "continuity": captum_maps(4),
    "smooth_model_randomisation": captum_maps(15),
    # Quantus draws other noise, and one copy that changes the prediction makes its score NaN.
    **{
        f"relative_{part.lower()}_stability": quantus(
            f"Relative{part}Stability", None, "saliency", nr_samples=5
        )
        for part in ("Input", "Output", "Representation")
    },
    # Each side draws its own weights, by its own rule, or its own other class.
    "model_randomisation": quantus(
        "MPRT", None, "saliency", similarity_func=SPEARMAN, return_average_correlation=True
    ),
    "efficient_model_randomisation": quantus("EfficientMPRT", None, "saliency"),
    "random_logit": quantus("RandomLogit", None, "saliency", num_classes=7, similarity_func=SPEARMAN),
}

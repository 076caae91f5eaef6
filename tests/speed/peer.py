"""The peer script: what a competent user writes with lime, shap, Captum and Quantus.

It calls each library as its documentation does, with gradients off where they can be and the best of a few
batch sizes. Images are [N, C, H, W] and targets [N], on the device. Maps are arrays [N, H, W].
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import shap
import torch
from captum import attr
from lime.lime_image import LimeImageExplainer
from scipy.spatial.distance import pdist, squareform
from torch import nn

from bench.core.segments import superpixels
from tests.quantus_oracle import library
from tests.speed.bed import DEVICE, ON_GPU, counted, timed

NEARBY = counted("PEER_NEARBY", 2, 5)
BATCH_SIZES = (50, 125, 250, 500) if ON_GPU else (1, 2, 4, 10)


def tuned(bed):
    """A peer with the batch sizes that are fastest here. Trying them also warms the device up."""
    image = bed.images[:1].to(DEVICE)
    count = max(BATCH_SIZES) * 2

    def fastest(work):
        return min(BATCH_SIZES, key=lambda size: min(timed(partial(work, size))[0] for _ in range(2)))

    gradients = attr.IntegratedGradients(bed.model)
    return Peer(
        bed.model,
        fastest(
            lambda size: Peer(bed.model, size, size).logits(image.expand(count, -1, -1, -1).contiguous())
        ),
        fastest(
            lambda size: gradients.attribute(image, target=0, n_steps=count // 2, internal_batch_size=size)
        ),
        background=bed.images[:100].to(DEVICE),
    )


def summed(attributions):
    return attributions.detach().sum(1).cpu().numpy()


def each(method):
    """Lets a method of one image, its target and so on take several."""
    return lambda self, *columns: np.array([method(self, *row) for row in zip(*columns, strict=True)])


def by_mean(maps, **_):
    """Quantus adds 1e-7 to every pixel, and by default scales the whole batch by one number."""
    return maps / abs(maps).mean((1, 2, 3), keepdims=True)


def spread(maps):
    """Maps that paint each superpixel with its weight, made into maps in which each weight counts once."""
    found = (np.unique(values, return_inverse=True, return_counts=True) for values in maps)
    return np.array([(weights / areas)[segments] for weights, segments, areas in found])


def segments_of(image):
    """The `lime` package's quickshift, which `superpixels` narrows only for tiny images."""
    return superpixels(image.cpu().numpy())


@dataclass
class Peer:
    model: nn.Module
    batch_size: int
    gradient_batch_size: int
    samples: int = 1000
    background: torch.Tensor | None = None
    spared: float = 0
    """The seconds that the sensitivity samples which it has left out would have taken."""

    def __post_init__(self):
        self.rng = np.random.default_rng(1)

    @torch.no_grad()
    def logits(self, images):
        return torch.cat([self.model(batch) for batch in images.split(self.batch_size)])

    def from_host(self, pictures):
        """Logits of an array [M, H, W, C], as `lime` and `shap` hand it over."""
        return self.logits(torch.as_tensor(pictures, dtype=torch.float32, device=DEVICE).permute(0, 3, 1, 2))

    @property
    def last_layer(self):
        """The last feature map."""
        return self.model.layer4 if hasattr(self.model, "layer4") else self.model.features[9]

    def captum(self, method, images, targets, **options):
        batches = zip(*(part.split(self.gradient_batch_size) for part in (images, targets)), strict=True)
        return np.concatenate(
            [summed(method.attribute(x.clone().requires_grad_(), target=y, **options)) for x, y in batches]
        )

    # Explainers

    def saliency(self, images, targets):
        return self.captum(attr.Saliency(self.model), images, targets)

    def integrated_gradients(self, images, targets):
        method = attr.IntegratedGradients(self.model)
        return self.captum(method, images, targets, n_steps=50, internal_batch_size=self.gradient_batch_size)

    def grad_cam(self, images, targets):
        coarse = attr.LayerGradCam(self.model, self.last_layer).attribute(
            images.clone().requires_grad_(), targets, relu_attributions=True
        )
        return summed(attr.LayerAttribution.interpolate(coarse, images.shape[2:], "bilinear"))

    def lime_fit(self, image, target):
        """The map, and the class that the surrogates predict at the image."""
        fit = LimeImageExplainer(random_state=int(self.rng.integers(2**31))).explain_instance(
            image.permute(1, 2, 0).cpu().numpy(),
            lambda pictures: self.from_host(pictures).softmax(1).cpu().numpy(),
            top_labels=7,
            num_samples=self.samples,
            batch_size=self.batch_size,
            segmentation_fn=lambda _: segments_of(image),
        )
        weights = {label: np.array([w for _, w in sorted(pairs)]) for label, pairs in fit.local_exp.items()}
        predicted = max(weights, key=lambda label: fit.intercept[label] + weights[label].sum())
        return weights[int(target)][fit.segments], predicted

    @each
    def lime(self, image, target):
        return self.lime_fit(image, target)[0]

    @each
    def kernel_shap(self, image, target):
        picture, segments = image.permute(1, 2, 0).cpu().numpy(), segments_of(image)
        fill, count = picture.mean((0, 1)), segments.max() + 1

        def logit(present):
            batches = np.split(present > 0, range(self.batch_size, len(present), self.batch_size))
            logits = [self.from_host(np.where(keep[:, segments, None], picture, fill)) for keep in batches]
            return torch.cat(logits)[:, target].cpu().numpy()

        method = shap.KernelExplainer(logit, np.zeros((1, count)))
        return method.shap_values(np.ones(count), nsamples=self.samples, l1_reg=False, silent=True)[segments]

    @each
    def occlusion(self, image, target):
        return summed(
            attr.Occlusion(self.model).attribute(
                image[None], (3, 20, 20), (3, 10, 10), target=target, perturbations_per_eval=self.batch_size
            )
        )[0]

    # Metrics

    def quantus(self, name, images, targets, maps, explain=None, masks=None, **settings):
        def explain_func(model, inputs, targets, **_):
            given = torch.as_tensor(inputs, dtype=torch.float32, device=DEVICE)
            peer = Peer(model, self.batch_size, self.gradient_batch_size, self.samples)
            peer.rng = self.rng
            return getattr(peer, explain)(given, torch.as_tensor(targets, device=DEVICE))[:, None]

        scores = getattr(library(), name)(disable_warnings=True, **settings)(
            model=self.model,
            x_batch=images.cpu().numpy(),
            y_batch=targets.cpu().numpy(),
            a_batch=maps[:, None],
            s_batch=None if masks is None else masks[:, None],
            channel_first=True,
            explain_func=explain_func if explain else None,
            device=DEVICE,
        )
        return np.array(scores, dtype=float)

    def sensitivity(self, name, explain, images, targets, maps):
        """Each sample is one more explanation. They take nearly all the time, so some may be left out."""
        settings = {"nr_samples": NEARBY, "lower_bound": 0.02}
        seconds, scores = timed(lambda: self.quantus(name, images, targets, maps, explain, **settings))
        self.spared += seconds * (5 / NEARBY - 1)
        return scores

    def without(self, image, removed, fill):
        """Logits with the pixels of each of `removed` [M, H, W] filled. Quantus removes single channels."""
        batches = removed.split(self.batch_size)
        return torch.cat([self.logits(torch.where(batch[:, None], fill, image)) for batch in batches])

    def removal_curve(self, image, target, values, fill, restore=False, steps=50):
        shuffled = self.rng.permutation(values.size)
        places = (
            shuffled[np.argsort(-values.ravel()[shuffled], kind="stable")].argsort().reshape(values.shape)
        )
        share = torch.as_tensor(places * steps // values.size, device=DEVICE)
        removed = share < torch.arange(steps + 1, device=DEVICE)[:, None, None]
        return self.without(image, removed ^ restore, fill).softmax(1)[:, target].cpu().numpy()

    @each
    def deletion(self, image, target, values):
        curve = self.removal_curve(image, target, values, image.mean((1, 2), keepdim=True))
        return np.trapezoid(curve, dx=1 / 50)

    @each
    def faithfulness_correlation(self, image, target, values):
        """Over 100 subsets, each of 10 of the 10 x 10 patches."""
        rows, columns = (np.arange(side) * 10 // side for side in values.shape)
        patches = rows[:, None] * 10 + columns
        subsets = self.rng.permuted(np.tile(np.arange(100) < 10, (100, 1)), axis=1)
        removed = torch.as_tensor(np.vstack([np.zeros(100, dtype=bool), subsets]), device=DEVICE)
        masks = removed[:, torch.as_tensor(patches, device=DEVICE)]
        logits = self.without(image, masks, image.mean((1, 2), keepdim=True))[:, target].cpu().numpy()
        return np.corrcoef(subsets @ np.bincount(patches.ravel(), values.ravel()), logits[0] - logits[1:])[
            0, 1
        ]


def lipschitz(images, maps, labels):
    """[N]: the largest distance between standardised maps, over that between images, within a class."""
    pixels, flat = images.flatten(1).cpu().numpy(), maps.reshape(len(maps), -1)
    standard = (flat - flat.mean(1, keepdims=True)) / flat.std(1, keepdims=True)
    scores = np.full(len(labels), np.nan)
    for label in np.unique(labels):
        if (same := labels == label).sum() > 1:
            scores[same] = squareform(pdist(standard[same]) / pdist(pixels[same])).max(1)
    return scores

"""Maps that ignore the model. A method that does not beat them on a metric has shown nothing there."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter, sobel
from torch import Tensor, nn

from bench.core import Positive, explainer


@explainer(family="control", control=True, batched=True, source="A baseline: no information at all")
def constant(model: nn.Module, images: Tensor, targets: Tensor) -> Tensor:
    """The same value at every pixel."""
    return torch.ones_like(images[:, 0])


@explainer(family="control", control=True, needs=("rng",), source="Hooker et al. (2019), arXiv 1806.10758")
def random(model: nn.Module, images: Tensor, targets: Tensor, *, rng: np.random.Generator) -> Tensor:
    """Independent Gaussian noise at every pixel."""
    return images.new_tensor(rng.standard_normal((1, *images.shape[2:])))


@explainer(family="control", control=True, needs=("rng",), source="Song et al. (2023), arXiv 2304.13836")
def blurred_random(
    model: nn.Module, images: Tensor, targets: Tensor, *, rng: np.random.Generator, sigma: Positive = 0.05
) -> Tensor:
    """Smooth noise, which shows how much a metric rewards blur alone.

    `sigma` is the blur's width, as a share of the image's longer side.
    """
    shape = images.shape[2:]
    # Wrapping keeps the variance even. Reflection would double it at the border, and put the peaks there.
    noise = gaussian_filter(rng.standard_normal(shape), sigma * max(shape), mode="wrap")
    return images.new_tensor(noise[None] / np.sqrt(np.mean(noise**2)))


@explainer(family="control", control=True, source="Adebayo et al. (2018), arXiv 1810.03292")
def edges(model: nn.Module, images: Tensor, targets: Tensor) -> Tensor:
    """The strength of the image's edges, which looks like an explanation and is not one.

    It is the magnitude of the Sobel gradient of the mean of the channels.
    """
    grey = images[0].cpu().numpy().mean(0)
    return images.new_tensor(np.hypot(sobel(grey, 0), sobel(grey, 1))[None])


@explainer(family="control", control=True, batched=True, source="A baseline: photographs centre their object")
def centre(model: nn.Module, images: Tensor, targets: Tensor, *, sigma: Positive = 0.25) -> Tensor:
    """One fixed Gaussian blob in the middle of the image, where the object usually is.

    `sigma` is its width, as a share of each side.
    """
    ys, xs = ((np.arange(side) + 0.5) / side - 0.5 for side in images.shape[2:])
    blob = np.exp(-(ys[:, None] ** 2 + xs**2) / (2 * sigma**2))
    return images.new_tensor(blob).repeat(len(images), 1, 1)

"""Methods that read the plain gradient, at the image or around it."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from bench.core import Count, Positive, explainer
from bench.core.noise import gaussian
from bench.core.prepared import Prepared


def chosen(outputs: Tensor, targets: Tensor) -> Tensor:
    """[N]: each row's value for its target. One target stands for all the rows."""
    return outputs.gather(1, targets.expand(len(outputs))[:, None])[:, 0]


def gradient(forward: Callable[[Tensor], Tensor], inputs: Tensor, targets: Tensor) -> Tensor:
    """Of each input's target, from one pass."""
    inputs = inputs.detach().requires_grad_()
    return torch.autograd.grad(chosen(forward(inputs), targets).sum(), inputs)[0]


def batches(model: Prepared, *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The rows of `tensors`, as many at a time as suit the model."""
    return zip(*(tensor.split(model.batch_size) for tensor in tensors), strict=True)


def _gradients(model: Prepared, images: Tensor, targets: Tensor) -> Tensor:
    return torch.cat([gradient(model.run, *batch) for batch in batches(model, images, targets)])


@explainer(
    family="gradient",
    batched=True,
    gradients=True,
    source="Simonyan et al. (2014), arXiv 1312.6034; captum.attr.Saliency",
)
def saliency(model: Prepared, images: Tensor, targets: Tensor) -> Tensor:
    """The size of the logit's gradient at each pixel."""
    return _gradients(model, images, targets).abs()


@explainer(
    family="gradient",
    batched=True,
    gradients=True,
    source="Shrikumar et al. (2016), arXiv 1605.01713; captum.attr.InputXGradient",
)
def input_x_gradient(model: Prepared, images: Tensor, targets: Tensor) -> Tensor:
    """Each pixel's value times the logit's gradient there."""
    return images * _gradients(model, images, targets)


@explainer(
    family="gradient",
    needs=("rng",),
    gradients=True,
    source="Smilkov et al. (2017), arXiv 1706.03825; captum.attr.NoiseTunnel over Saliency",
)
def smoothgrad(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    *,
    rng: np.random.Generator,
    samples: Count = 50,
    noise: Positive = 0.15,
) -> Tensor:
    """The mean saliency map over noisy copies of the image.

    `noise` is the standard deviation of the Gaussian noise, on pixels in 0..1.
    """
    return _noisy_saliency(model, images, targets, rng, samples, noise)[0]


@explainer(
    family="gradient",
    needs=("rng",),
    gradients=True,
    source="Adebayo et al. (2018), arXiv 1810.03307; captum.attr.NoiseTunnel over Saliency",
)
def vargrad(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    *,
    rng: np.random.Generator,
    samples: Count = 50,
    noise: Positive = 0.15,
) -> Tensor:
    """The variance of the saliency map over noisy copies of the image.

    `noise` is the standard deviation of the Gaussian noise, on pixels in 0..1.
    """
    return _noisy_saliency(model, images, targets, rng, samples, noise)[1]


def _noisy_saliency(
    model: Prepared, image: Tensor, target: Tensor, rng: np.random.Generator, samples: int, noise: float
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, each [1, C, H, W]."""
    first = None
    total, squares = torch.zeros_like(image), torch.zeros_like(image)
    for done in range(0, samples, model.batch_size):
        draws = gaussian(min(model.batch_size, samples - done), image.shape[1:], rng)
        maps = gradient(model.run, image.add(draws.to(image), alpha=noise), target).abs()
        # Measured from the first map, a small variance is not lost in the rounding of a large mean.
        first = maps[:1] if first is None else first
        offsets = maps - first
        total += offsets.sum(0)
        squares += offsets.square().sum(0)
    assert first is not None
    return first + total / samples, (squares / samples - (total / samples).square()).clamp_min(0)

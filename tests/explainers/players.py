"""Small models, and a way to call a perturbation explainer with chosen segments and draws."""

import numpy as np
import torch
from torch import nn

from bench.core.passes import Passes
from bench.core.prepare import prepare


def small_net(channels=3, seed=0):
    """Far from linear, so that the order in which segments are hidden matters."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        net = nn.Sequential(
            nn.Conv2d(channels, 6, 3, padding=1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(96, 12),
            nn.Tanh(),
            nn.Linear(12, 3),
        )
    for parameter in net.parameters():
        parameter.data *= 4
    return net.eval().requires_grad_(False)


def linear_net(weights):
    """Class k's logit is the sum of `weights[k]` [C, H, W] times the image."""
    layer = nn.Linear(weights[0].numel(), len(weights), bias=False)
    layer.weight.data = weights.flatten(1).clone()
    return nn.Sequential(nn.Flatten(), layer).eval().requires_grad_(False)


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def tiles(height, width, rows, columns):
    return (torch.arange(height) * rows // height)[:, None] * columns + torch.arange(width) * columns // width


def call(explainer, net, image, target, segments=None, seed=0, **options):
    """What `explainer` returns for one `image` [C, H, W]."""
    model = prepare(net, image[None])
    offered = {"rng": np.random.default_rng(seed), "passes": Passes(model)}
    if segments is not None:
        offered["segments"] = segments[None]
    needs = {name: offered[name] for name in explainer.declaration.needs}
    return explainer(model, image[None], torch.tensor([target], device=image.device), **needs, **options)


def weights_of(explanation):
    """[S]: the value with which each segment is painted."""
    maps, segments = explanation.maps[0], explanation.segments[0]
    weights = torch.stack([maps[segments == label][0] for label in range(int(segments.max()) + 1)])
    assert torch.equal(weights[segments], maps)
    return weights.numpy()

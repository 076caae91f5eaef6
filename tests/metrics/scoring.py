"""A linear model whose exact attribution is known, explainers for it, and Quantus as an oracle."""

import warnings

import numpy as np
import torch
from torch import nn

import bench
from bench.core import Explanation
from bench.core.needs import Members
from bench.core.passes import Passes
from bench.core.prepare import prepare
from tests import nets
from tests.harness import score
from tests.quantus_oracle import library

SIZE = (8, 12)


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def linear(weights):
    """Class k's logit is the sum of `weights[k]` [C, H, W] times the image."""
    layer = nn.Linear(weights[0].numel(), len(weights), bias=False)
    layer.weight.data = weights.flatten(1).clone()
    return nn.Sequential(nn.Flatten(), layer).eval()


def gradient(model, images, targets):
    images = images.detach().requires_grad_()
    return torch.autograd.grad(model(images).gather(1, targets[:, None]).sum(), images)[0].sum(1)


@bench.explainer(complete=True)
def exact(model, images, targets):
    """Input times gradient: for a linear model, just what blackening each pixel takes from the logit."""
    images = images.detach().requires_grad_()
    slopes = torch.autograd.grad(model(images).gather(1, targets[:, None]).sum(), images)[0]
    return (images * slopes).sum(1).detach()


def value(metric, model, images, maps, *, masks=None, background=None, seed=0, **options):
    """The score of one image for class 0, which must exist. `maps` may be an explainer."""
    result = outcome(metric, model, images, maps, masks=masks, background=background, seed=seed, **options)
    assert result.status == "ok", result.detail
    return result.value


def outcome(metric, model, images, maps, *, masks=None, background=None, seed=0, **options):
    entry = {"use": metric, **options}
    [result] = score(entry, model, images, [0], maps, masks=masks, background=background, seed=seed)
    return result


def direct(metric, net, images, maps, *, seed=0, **more):
    """Calls the function itself, for class 0, so that a test can choose its draws and its segments."""
    model = prepare(net, images)
    offered = {
        "rng": np.random.default_rng(seed),
        "passes": Passes(model),
        "shared": lambda key, compute: compute(),
        "explanation": Explanation(maps),
    }
    needs = {name: offered[name] for name in metric.declaration.needs if name in offered}
    return metric(model, images, torch.tensor([0]), maps, **{**needs, **more})[0]


def recorder():
    """A model whose first logit is the image's sum, and the list of every image that it is given."""
    seen = []

    class Recorder(nn.Module):
        def forward(self, images):
            seen.extend(images.detach().clone())
            total = images.sum((1, 2, 3))
            return torch.stack([total, -total], 1)

    model = prepare(Recorder(), torch.zeros(1, 3, 4, 4))
    seen.clear()
    return model, seen


def quantus(name, model, images, maps, *, masks=None, softmax=False, explainer=None, call=None, **settings):
    """What Quantus, called as its documentation shows, returns for class 0."""

    def explain_func(model, inputs, targets, **_):
        return explainer(model, torch.tensor(inputs).float(), torch.tensor(targets))[:, None].numpy()

    with warnings.catch_warnings(action="ignore"):
        return getattr(library(), name)(disable_warnings=True, **settings)(
            model=model,
            x_batch=images.numpy().copy(),
            y_batch=np.zeros(len(images), dtype=int),
            a_batch=maps[:, None].numpy().copy(),
            s_batch=None if masks is None else masks[:, None].numpy(),
            channel_first=True,
            softmax=softmax,
            explain_func=explain_func,
            device="cpu",
            **call or {},
        )


def members(maps, predicted, *, groups=None, images=None):
    maps = np.asarray(maps, dtype=np.float32)
    images = nets.images(len(maps), maps.shape[1:]).numpy() if images is None else images
    ids = np.array([f"i{row}" for row in range(len(maps))], dtype=object)
    return Members(
        ids=ids,
        groups=ids if groups is None else np.array(list(groups), dtype=object),
        labels=np.array(["a"] * len(ids), dtype=object),
        predicted=np.array(list(predicted), dtype=object),
        digests=np.array([image.tobytes().hex() for image in images], dtype=object),
        maps=lambda rows: maps[rows],
        images=lambda rows: images[rows],
        shared=lambda key, compute: compute(),
    )

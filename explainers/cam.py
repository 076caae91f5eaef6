"""Class activation maps: weighted sums of one layer's channels, cut off at zero and enlarged bilinearly.

In the formulas, A is the layer's output and g is the logit's gradient there.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from bench.core import explainer
from bench.core.passes import Passes
from bench.core.prepared import Prepared

from .gradients import batches, chosen
from .guided import guided_backprop
from .layers import Layer, enlarged, find_layers, merged, watching


@explainer(
    family="layer",
    batched=True,
    gradients=True,
    source="Selvaraju et al. (2017), arXiv 1610.02391; captum.attr.LayerGradCam",
)
def grad_cam(model: Prepared, images: Tensor, targets: Tensor, *, layer: str | None = None) -> Tensor:
    """A late layer's channels, each weighted by its mean gradient."""
    return _weighted(model, images, targets, layer, lambda a, g: g.mean((2, 3), keepdim=True))


@explainer(
    family="layer",
    batched=True,
    gradients=True,
    source="Selvaraju et al. (2017), arXiv 1610.02391; captum.attr.GuidedGradCam",
)
def guided_grad_cam(model: Prepared, images: Tensor, targets: Tensor, *, layer: str | None = None) -> Tensor:
    """Guided backprop's fine map times Grad-CAM's coarse one."""
    return guided_backprop(model, images, targets) * grad_cam(model, images, targets, layer=layer)


@explainer(
    family="layer", batched=True, gradients=True, source="Chattopadhay et al. (2018), arXiv 1710.11063"
)
def grad_cam_pp(model: Prepared, images: Tensor, targets: Tensor, *, layer: str | None = None) -> Tensor:
    """Grad-CAM++: channels weighted by their positive gradients, so that small regions count too.

    A channel's weight is Σ α max(g, 0), with α = 1 / (2 + g ΣA) and both sums over positions.
    """

    def weights(a: Tensor, g: Tensor) -> Tensor:
        divisor = 2 + g * a.sum((2, 3), keepdim=True)
        return torch.where(divisor == 0, 0, g.relu() / divisor).sum((2, 3), keepdim=True)

    return _weighted(model, images, targets, layer, weights)


@explainer(family="layer", batched=True, gradients=True, source="Draelos and Carin (2020), arXiv 2011.08891")
def hires_cam(model: Prepared, images: Tensor, targets: Tensor, *, layer: str | None = None) -> Tensor:
    """HiResCAM: a late layer's features times their gradients, position by position."""
    return _weighted(model, images, targets, layer, lambda a, g: g)


@explainer(
    family="layer", batched=True, gradients=True, source="Jiang et al. (2021), doi 10.1109/TIP.2021.3089943"
)
def layer_cam(model: Prepared, images: Tensor, targets: Tensor, *, layer: str | None = None) -> Tensor:
    """LayerCAM: a late layer's features times their positive gradients, position by position."""
    return _weighted(model, images, targets, layer, lambda a, g: g.relu())


@explainer(family="layer", needs=("passes",), source="Wang et al. (2020), arXiv 1910.01279")
def score_cam(
    model: Prepared, images: Tensor, targets: Tensor, *, passes: Passes, layer: str | None = None
) -> Tensor:
    """Score-CAM: each channel is weighted by the logit of the image seen through that channel as a mask.

    A mask is the channel, enlarged and scaled to 0..1. The weights are a softmax over the channels' logits.
    """

    def cam(channels: Tensor) -> Tensor:
        def masked(rows: slice) -> Tensor:
            masks = enlarged(channels[rows, None], images)
            masks = masks - masks.amin((2, 3), keepdim=True)
            return images * (masks / masks.amax((2, 3), keepdim=True).clamp_min(1e-7))

        weights = chosen(passes.built(len(channels), masked), targets).softmax(0)
        return (weights.view(-1, 1, 1) * channels).sum(0, keepdim=True).relu()

    return merged([cam(a[0]) for a in _features(model, images, layer)], images)


@explainer(family="layer", batched=True, source="Muhammad and Yeasin (2020), arXiv 2008.00299")
def eigen_cam(model: Prepared, images: Tensor, targets: Tensor, *, layer: str | None = None) -> Tensor:
    """Eigen-CAM: the first principal component of a late layer's features. It ignores the target.

    A component has no sign of its own, so it is turned to rise with the strength of the features.
    """

    def cam(a: Tensor) -> Tensor:
        rows = a.flatten(2).mT.double()
        centred = rows - rows.mean(1, keepdim=True)
        if centred.shape[1] < centred.shape[2]:
            variances, vectors = torch.linalg.eigh(centred @ centred.mT)
            component = vectors[..., -1] * variances[:, -1:].clamp_min(0).sqrt()
        else:
            component = (centred @ torch.linalg.eigh(centred.mT @ centred)[1][..., -1:])[..., 0]
        falls = (component * rows.norm(dim=2)).sum(1, keepdim=True) < 0
        return torch.where(falls, -component, component).relu().float().unflatten(1, a.shape[2:])

    parts = images.split(model.batch_size)
    return torch.cat([merged([cam(a) for a in _features(model, part, layer)], part) for part in parts])


def _weighted(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    name: str | None,
    weights: Callable[[Tensor, Tensor], Tensor],
) -> Tensor:
    layers = find_layers(model, name)
    maps = []
    for part, target in batches(model, images, targets):
        logits, outputs = _pass(model, part, layers)
        slopes = torch.autograd.grad(chosen(logits, target).sum(), outputs, materialize_grads=True)
        pairs = [
            (layer.as_grid(a.detach().float()), layer.as_grid(g.float()))
            for layer, a, g in zip(layers, outputs, slopes, strict=True)
        ]
        maps.append(merged([(weights(a, g) * a).sum(1).relu() for a, g in pairs], part))
    return torch.cat(maps)


@torch.no_grad()
def _features(model: Prepared, images: Tensor, name: str | None) -> list[Tensor]:
    """[N, K, h, w] for each layer."""
    layers = find_layers(model, name)
    outputs = _pass(model, images, layers)[1]
    return [layer.as_grid(a.detach().float()) for layer, a in zip(layers, outputs, strict=True)]


def _pass(model: Prepared, images: Tensor, layers: Sequence[Layer]) -> tuple[Tensor, list[Tensor]]:
    """The logits and the layers' outputs. Gradients start at those, so earlier layers keep nothing."""
    outputs: dict[nn.Module, Tensor] = {}

    def keep(module: nn.Module, output: Tensor) -> Tensor:
        outputs[module] = output.detach().requires_grad_()
        return outputs[module].clone()  # The model may go on to change it in place.

    with watching([layer.module for layer in layers], keep):
        logits = model.run(images)
    return logits, [outputs[layer.module] for layer in layers]

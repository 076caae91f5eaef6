"""An explainer and a metric to edit. Try one with `bench check my_method.py:my_explainer`."""

import torch
from torch import Tensor, nn

import bench


def my_explainer(model: nn.Module, images: Tensor, targets: Tensor, power: float = 1.0) -> Tensor:
    """The size of the target's gradient at each pixel.

    `images` are [N, C, H, W] in 0..1, and `model` gives logits [N, classes]. Return [N, H, W] or
    [N, C, H, W]. A keyword parameter, such as `power`, is an option that the suite can set.
    """
    logits = model(images.requires_grad_()).gather(1, targets[:, None])
    (gradients,) = torch.autograd.grad(logits.sum(), images)
    return gradients.abs() ** power


@bench.metric(higher_is_better=True, family="faithfulness")
def my_metric(model: nn.Module, images: Tensor, targets: Tensor, maps: Tensor, share: float = 0.2) -> Tensor:
    """How far the target's logit falls when the map's highest pixels take the image's mean colour.

    `maps` are [N, H, W]. Return a number for each image.
    """
    highest = maps > maps.flatten(1).quantile(1 - share, dim=1)[:, None, None]
    if not highest.any():
        raise bench.Undefined("no pixel stands out")
    removed = torch.where(highest[:, None], images.mean((2, 3), keepdim=True), images)
    with torch.no_grad():
        return (model(images) - model(removed)).gather(1, targets[:, None])

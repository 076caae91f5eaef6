"""A new explainer: integrated gradients along the line from a blurred copy of the image to the image."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

import bench


@bench.explainer(family="gradient", gradients=True, complete=True, batched=True)
def blur_path(
    model: nn.Module, images: Tensor, targets: Tensor, steps: int = 32, radius: int = 8
) -> bench.Explanation:
    """Credits each pixel with its share of what the target's logit gains as the image comes into focus."""

    def logits(points: Tensor) -> Tensor:
        return model(points).gather(1, targets[:, None])[:, 0]

    blurred = avg_pool2d(images, 2 * radius + 1, stride=1, padding=radius, count_include_pad=False)
    gradients = torch.zeros_like(images)
    for step in range(steps):
        points = torch.lerp(blurred, images, (step + 0.5) / steps).requires_grad_()
        gradients += torch.autograd.grad(logits(points).sum(), points)[0]
    return bench.Explanation(gradients / steps * (images - blurred), total=logits(images) - logits(blurred))

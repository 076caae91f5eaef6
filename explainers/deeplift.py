"""DeepLift, against a black image or against training images."""

from collections import deque
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d_with_indices

from bench.core import Count, Explanation, NotApplicable, explainer
from bench.core.activations import module_for
from bench.core.needs import Background
from bench.core.prepared import Prepared

from .gradients import batches, chosen
from .rules import ELEMENTWISE, LINEAR, Rules, with_rule

_NO_CHANGE = 1e-6


@explainer(
    family="rule",
    batched=True,
    gradients=True,
    complete=True,
    source="Shrikumar et al. (2017), arXiv 1704.02685; captum.attr.DeepLift",
)
def deeplift(model: Prepared, images: Tensor, targets: Tensor) -> Explanation:
    """Shares the change in the logit from a black image among the pixels, layer by layer.

    By the rescale rule, each activation's gradient is replaced by Δoutput / Δinput.
    """
    parts = [_against(model, torch.zeros_like(x), x, target) for x, target in batches(model, images, targets)]
    maps, totals = map(torch.cat, zip(*parts, strict=True))
    return Explanation(maps, total=totals)


@explainer(
    family="rule",
    needs=("background",),
    gradients=True,
    complete=True,
    source="Lundberg and Lee (2017), arXiv 1705.07874; captum.attr.DeepLiftShap",
)
def deeplift_shap(
    model: Prepared, images: Tensor, targets: Tensor, *, background: Background, samples: Count = 20
) -> Explanation:
    """The mean of DeepLift's maps against training images, which approximates SHAP values.

    It uses the first `samples` images of the run's background, or all of them if there are fewer.
    """
    references = background.images[:samples].split(model.batch_size)
    parts = [_against(model, batch, images.expand_as(batch).clone(), targets) for batch in references]
    maps, totals = (torch.cat(values).mean(0, keepdim=True) for values in zip(*parts, strict=True))
    return Explanation(maps, total=totals)


def _against(model: Prepared, references: Tensor, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The maps [N, C, H, W], and the changes in the logit [N]."""
    rules = _Rescale()
    with torch.no_grad(), rules:
        before = chosen(model.run(references), targets)
    rules.recording = False
    multipliers, after = rules.propagate(model, images, targets)
    return multipliers * (images - references), after - before


class _Rescale(Rules):
    """Records each activation on the references, then meets the same activations in turn on the images."""

    method = "DeepLift"
    names = ELEMENTWISE | {"max_pool2d"}
    plain = LINEAR

    def __init__(self) -> None:
        super().__init__()
        self.recording = True
        self.recorded: deque[tuple[str, Tensor, Tensor, Any]] = deque()

    def apply(self, name: str, call: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        x = args[0].detach()
        if name == "max_pool2d":
            pool: Any = module_for(name, args, kwargs)
            y, winners = max_pool2d_with_indices(
                x, pool.kernel_size, pool.stride, pool.padding, pool.dilation, pool.ceil_mode
            )
        else:
            y, winners = call(x, *args[1:], **kwargs), None
        if self.recording:
            self.recorded.append((name, x.clone(), y, winners))
            return y.clone()
        if not self.recorded or (self.recorded[0][0], self.recorded[0][1].shape) != (name, x.shape):
            raise NotApplicable("the model takes one path for the image and another for DeepLift's reference")
        _, x0, y0, winners0 = self.recorded.popleft()
        if winners is None:
            slopes = _slopes(x - x0, y - y0, _derivative(call, x, *args[1:], **kwargs))
            return with_rule(y, slopes.mul, args[0])
        # A rise is due to the image's largest value, and a fall to the reference's.
        due = torch.where(y >= y0, winners, winners0).flatten(-2)
        source = args[0].flatten(-2).gather(-1, due).view_as(y)
        change = source.detach() - x0.flatten(-2).gather(-1, due).view_as(y)
        return with_rule(y, _slopes(change, y - y0, 1.0).mul, source)


def _slopes(run: Tensor, rise: Tensor, derivative: Tensor | float) -> Tensor:
    return torch.where(run.abs() < _NO_CHANGE, derivative, rise / run)


def _derivative(call: Callable[..., Tensor], x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(call(x, *args, **kwargs).sum(), x)[0]

"""Methods that let only positive signals back through each ReLU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from bench.core import explainer
from bench.core.prepared import Prepared

from .gradients import batches
from .rules import LINEAR, MAXIMA, Rules, with_rule


class _Guided(Rules):
    method = "guided backprop"
    names = ("relu",)
    plain = LINEAR | MAXIMA

    def apply(self, name: str, call: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        result = call(args[0].detach())
        where_active = torch.ops.aten.threshold_backward
        return with_rule(result, lambda signal: where_active(signal, result, 0).relu_(), args[0])


class _Deconvolution(_Guided):
    method = "deconvolution"

    def apply(self, name: str, call: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        return with_rule(call(args[0].detach()), torch.relu, args[0])


@explainer(
    family="rule",
    batched=True,
    gradients=True,
    source="Springenberg et al. (2015), arXiv 1412.6806; captum.attr.GuidedBackprop",
)
def guided_backprop(model: Prepared, images: Tensor, targets: Tensor) -> Tensor:
    """The logit's gradient, with each ReLU passing back only positive signals, only where it is active."""
    return torch.cat([_Guided().propagate(model, *batch)[0] for batch in batches(model, images, targets)])


@explainer(
    family="rule",
    batched=True,
    gradients=True,
    source="Zeiler and Fergus (2014), arXiv 1311.2901; captum.attr.Deconvolution",
)
def deconvolution(model: Prepared, images: Tensor, targets: Tensor) -> Tensor:
    """The logit's gradient, with each ReLU passing back all positive signals, whether it is active or not."""
    rules = _Deconvolution()
    return torch.cat([rules.propagate(model, *batch)[0] for batch in batches(model, images, targets)])

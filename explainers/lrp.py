"""Layer-wise relevance propagation. Relevance travels back through autograd, in place of the gradient."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from bench.core import Explanation, explainer
from bench.core.prepared import Prepared

from .gradients import batches
from .rules import ELEMENTWISE, MAXIMA, MOVES, Rules, with_rule

_EPSILON = 1e-9
_PASSED_ON = ELEMENTWISE | {"batch_norm", "neg", "rsub"}
_SCALINGS = {"mul", "div"}
_SUMS = {"add", "sub", "sum", "mean", "avg_pool2d", "adaptive_avg_pool2d", "interpolate", "matmul"}
_LAYERS = {"conv2d", "linear"}


@explainer(
    family="rule",
    batched=True,
    gradients=True,
    complete=True,
    source="Bach et al. (2015), doi 10.1371/journal.pone.0130140; zennit.composites.EpsilonPlus",
)
def lrp(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    *,
    rule: Literal["epsilon_plus", "epsilon"] = "epsilon_plus",
) -> Explanation:
    """Hands the logit back through the layers, each unit sharing its relevance among the inputs that fed it.

    A convolution shares by its positive contributions (the z⁺ rule), and dense layers, averages and residual
    additions by their signed ones (the ε rule). Biases get no share, so the map adds up to the logit, but for
    units that a bias alone switched on. `rule: epsilon` uses the ε rule throughout, which on a ReLU network
    without biases equals input times gradient.
    """
    parts = [
        _Relevance(positive=rule == "epsilon_plus").propagate(model, *batch, from_logit=True)
        for batch in batches(model, images, targets)
    ]
    maps, logits = map(torch.cat, zip(*parts, strict=True))
    return Explanation(maps, total=logits)


class _Relevance(Rules):
    method = "LRP"
    names = _PASSED_ON | _SCALINGS | _SUMS | _LAYERS
    plain = MOVES | MAXIMA

    def __init__(self, positive: bool) -> None:
        super().__init__()
        self.positive = positive
        self.signs: dict[Any, list[Tensor]] = {}
        """By a layer's autograd node: where a batch norm after it leaves the signs of its gains."""

    def apply(self, name: str, call: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        places = [at for at, arg in enumerate(args) if isinstance(arg, Tensor) and arg.requires_grad]
        inputs = [args[at] for at in places]
        additive = name in ("add", "sub")
        if not inputs or (len(inputs) > 1 and not additive) or (name == "div" and places != [0]):
            return call(*args, **kwargs)  # If it depends on the image, it is reported as having no rule.
        with torch.no_grad():
            result = call(*args, **kwargs)
        if name == "batch_norm" and (gain := kwargs.get("weight")) is not None:
            self.signs.get(inputs[0].grad_fn, []).append(gain.sign().view(-1, 1, 1, 1))
        if name in _PASSED_ON | _SCALINGS or (additive and len(inputs) == 1):
            shape = inputs[0].shape
            return with_rule(result, lambda relevance: relevance.sum_to_size(shape), inputs[0])

        values = [tensor.detach().clone() for tensor in inputs]
        if name in _LAYERS:
            return self._layer(name, call, result, values[0], args, kwargs)

        def summed(*terms: Tensor) -> Tensor:
            given = dict(zip(places, terms, strict=True))
            return call(*(given.get(at, arg) for at, arg in enumerate(args)), **kwargs)

        return with_rule(result, lambda relevance: _shares(relevance, summed, values)[0], *inputs)

    def _layer(
        self, name: str, call: Callable[..., Tensor], result: Tensor, x: Tensor, args: Any, kwargs: Any
    ) -> Tensor:
        weight = args[1] if len(args) > 1 else kwargs["weight"]
        options = {key: value for key, value in kwargs.items() if key not in ("weight", "bias")}
        positive = self.positive and name == "conv2d"
        signs: list[Tensor] = []

        def unbiased(inputs: Tensor, weights: Tensor) -> Tensor:
            return call(inputs, weights.to(inputs.dtype), None, *args[3:], **options)

        def by_sign(relevance: Tensor) -> Tensor:
            return _shares(relevance, lambda inputs: unbiased(inputs, weight), [x])[0][0]

        def by_positive(relevance: Tensor) -> Tensor:
            # Which contributions are positive is judged after the batch norm, as if the two were one layer.
            signed = weight * signs[0] if signs else weight
            up, down = signed.clamp(min=0), signed.clamp(max=0)
            if (x < 0).any():
                halves = [x.clamp(min=0), x.clamp(max=0)]
                shares, left = _shares(relevance, lambda a, b: unbiased(a, up) + unbiased(b, down), halves)
            else:
                shares, left = _shares(relevance, lambda inputs: unbiased(inputs, up), [x])
            # A unit with no positive contribution hands its relevance to the negative ones.
            return sum(shares, by_sign(left) if left.any() else torch.zeros_like(x))

        output = with_rule(result, by_positive if positive else by_sign, args[0])
        self.signs[output.grad_fn] = signs
        return output


def _shares(
    relevance: Tensor, linear: Callable[..., Tensor], values: Sequence[Tensor]
) -> tuple[tuple[Tensor, ...], Tensor]:
    """`relevance` of `linear(*values)`, shared among `values` in proportion to what each contributed.

    Also returns the relevance of the outputs to which nothing contributed.
    """
    with torch.enable_grad():
        terms = [value.detach().requires_grad_() for value in values]
        total = linear(*terms)
    divisor = total.detach().float()
    silent = divisor == 0
    ratio = (relevance / (divisor + _EPSILON * divisor.sign())).masked_fill_(silent, 0)
    slopes = torch.autograd.grad(total, terms, ratio.to(total.dtype))
    return tuple(value * slope for value, slope in zip(values, slopes, strict=True)), relevance * silent

"""The interpretable baseline."""

import math

from torch import Tensor, nn

from bench.core import model

from .architecture import Architecture, Shape


class Logistic(Architecture):
    def __init__(self, shape: Shape, outputs: int) -> None:
        super().__init__()
        self.head = nn.Linear(math.prod(shape), outputs)
        self.channels, self.head_name = shape[0], "head"
        # The loss is convex, so a random start would add nothing but noise to the exact attribution.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.normalise([0.5], [1.0])

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.admit(images).flatten(1))


@model(family="linear", source="Saarela and Georgieva (2022), future work", needs=("shape", "outputs"))
def linear(*, shape: Shape, outputs: int) -> nn.Module:
    """Logistic regression on pixels. Its exact attribution is known, so it is a ground truth for explainers.

    Logit k is Σ w[k] (image − 0.5) + b[k], so against a black image a pixel contributes w[k] × its value.
    """
    return Logistic(shape, outputs)

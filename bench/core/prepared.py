"""The model as explainers and metrics see it."""

from typing import Literal

import torch
from torch import Tensor, nn

Precision = Literal["fp32", "bf16", "fp16"]


class Prepared(nn.Module):
    """Maps float32 images [N, C, H, W] in 0..1 to float32 logits [N, classes], in eval mode.

    `prepare` makes it, from a private copy whose parameters are frozen. It survives `copy.deepcopy`.
    """

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net
        self.precision: Precision = "fp32"
        self.differentiable = True
        self.batch_size = 4
        """Images to a pass. Whatever loops over many passes reads it on each call: it halves when memory runs out."""
        self.passes = 0
        """Images that have been through the model, or that a shortcut has stood in for."""

    def forward(self, images: Tensor) -> Tensor:
        self.passes += len(images)
        return self.net(images)

    def layer(self, name: str) -> nn.Module:
        """A submodule, by its name in the user's model. A forward hook on it fires in `forward`."""
        return self.net.get_submodule(name)

    def graph(self) -> torch.fx.GraphModule | None:
        """`forward` as one flat graph over the same modules, or None if the model cannot be traced.

        Each activation is a call to an out-of-place module that no other node calls.
        """
        return torch.fx.symbolic_trace(self.net)

"""The layers that the fast copy has in place of the model's own."""

import torch
from torch import Tensor, nn


class Conv(nn.Module):
    """A convolution, with the ReLU that may follow it."""

    def __init__(self, conv: nn.Conv2d, relu: bool) -> None:
        super().__init__()
        self.conv = conv
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv(x)
        return y.relu_() if self.relu else y


class PackedConv(Conv):
    """The same as one oneDNN call, which is spared from reordering the weights on every pass."""

    def __init__(self, conv: nn.Conv2d, relu: bool, shape: torch.Size) -> None:
        super().__init__(conv, relu)
        self.geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        self.packed = torch.ops.mkldnn._reorder_convolution_weight(conv.weight, *self.geometry, shape)

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        return (
            torch.backends.mkldnn.is_available()
            and conv.weight.device.type == "cpu"
            and conv.weight.dtype == torch.float32
            and conv.padding_mode == "zeros"
            and not isinstance(conv.padding, str)
        )

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        return torch.ops.mkldnn._convolution_pointwise(
            x, self.packed, self.conv.bias, *self.geometry, "relu" if self.relu else "none", [], ""
        )


class Readout(nn.Module):
    """A layer that adds up one share from each position of a feature map."""

    width: int
    """Numbers in its output, for one image."""

    def shares(self, features: Tensor) -> Tensor:
        """[P, N, width]: what each position of `features` [N, P, C] adds."""
        raise NotImplementedError

    def finish(self, total: Tensor) -> Tensor:
        """The layer's output, from the sum of the shares [N, width]."""
        raise NotImplementedError


class Dense(Readout):
    """Flattening and a linear layer, with the weights in the order of channels-last features."""

    def __init__(self, linear: nn.Linear, channels: int) -> None:
        super().__init__()
        self.width = linear.out_features
        self.weight = linear.weight.reshape(self.width, channels, -1).permute(2, 1, 0).contiguous()
        self.bias = self.weight.new_zeros(self.width) if linear.bias is None else linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x.permute(0, 2, 3, 1).flatten(1), self.weight.flatten(0, 1))

    def shares(self, features: Tensor) -> Tensor:
        return torch.bmm(features.transpose(0, 1), self.weight)

    def finish(self, total: Tensor) -> Tensor:
        return total + self.bias


class Mean(Readout):
    """Global average pooling to `shape`, which is [C] or [C, 1, 1]."""

    def __init__(self, shape: torch.Size) -> None:
        super().__init__()
        self.width = shape[0]
        self.shape = shape

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(x.mean((2, 3)))

    def shares(self, features: Tensor) -> Tensor:
        return features.transpose(0, 1) / features.shape[1]

    def finish(self, total: Tensor) -> Tensor:
        return total.reshape(-1, *self.shape)

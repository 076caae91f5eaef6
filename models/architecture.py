"""What all built-in architectures share: they take a suite's images as they are, and name their head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

Shape = tuple[int, int, int]
"""Channels, height, width."""


class Architecture(nn.Module):
    """It adds no submodule and no state, so layer names and state-dict keys are those of the bare network."""

    head_name: str
    """The submodule that `freeze` trains and that `l1` and `l2` penalise."""
    channels: int
    pixel_mean: Tensor
    pixel_std: Tensor
    resize_to: tuple[int, int] | None = None
    shrinks = False

    def normalise(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Set the statistics. The harness calls this again with a suite's `normalize`."""
        for name, values in (("pixel_mean", mean), ("pixel_std", std)):
            # One value for each of three channels also repeats a greyscale image three times.
            constant = torch.tensor(values, dtype=torch.float32)
            constant = constant.mean() if self.channels == 1 else constant
            self.register_buffer(name, constant.expand(self.channels).reshape(-1, 1, 1).clone(), False)

    def admit(self, images: Tensor) -> Tensor:
        """Images [N, C, H, W] in 0..1, normalised and at the size that the layers need."""
        images = (images - self.pixel_mean) / self.pixel_std
        if self.resize_to is None:
            return images
        return functional.interpolate(images, self.resize_to, mode="bilinear", antialias=self.shrinks)

"""Logits for many altered copies of one image. All tensors, given and returned, are on the model's device."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..prepared import Prepared


class Passes:
    def __init__(self, model: Prepared) -> None:
        self.model = model

    def __call__(self, images: Tensor) -> Tensor:
        """Logits [M, classes] of `images` [M, C, H, W]."""
        return self.built(len(images), lambda rows: images[rows])

    @torch.no_grad()
    def built(self, count: int, build: Callable[[slice], Tensor]) -> Tensor:
        """Logits [count, classes] of images that `build` makes a batch at a time, given the batch's rows."""
        step = self.model.batch_size
        return torch.cat(
            [self.model(build(slice(at, min(at + step, count)))) for at in range(0, count, step)]
        )

    def segments(self, image: Tensor, segments: Tensor, keep: Tensor, fill: Tensor) -> Tensor:
        """Logits [M, classes] of `image` [C, H, W] with whole segments switched off.

        `segments` is [H, W] int64 in 0..S−1, and a segment need not be connected. Where `keep` [M, S] is
        False, the segment's pixels come from `fill`, which broadcasts to [C, H, W].
        """
        return self.built(len(keep), lambda rows: torch.where(keep[rows][:, None, segments], image, fill))

    def windows(self, image: Tensor, boxes: Tensor, fill: Tensor) -> Tensor:
        """Logits [M, classes] of `image` with one box filled. `boxes` is [M, 4]: top, left, bottom, right, ends excluded."""
        ys = torch.arange(image.shape[1], device=image.device)[:, None]
        xs = torch.arange(image.shape[2], device=image.device)

        def build(rows: slice) -> Tensor:
            top, left, bottom, right = boxes[rows].T[..., None, None, None]
            return torch.where((ys >= top) & (ys < bottom) & (xs >= left) & (xs < right), fill, image)

        return self.built(len(boxes), build)

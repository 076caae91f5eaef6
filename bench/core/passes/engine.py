"""Logits for many altered copies of one image. All tensors, given and returned, are on the model's device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ..prepared import Prepared
from .layout import Masks
from .network import batches, fast_copy
from .segment_masks import Segmentation, SegmentMasks, distinct_rows
from .shortcut import Shortcuts, masked
from .window_masks import WindowMasks

FEWEST_PIXELS = 2**16
"""A call with fewer pixels than this in all its images runs plainly: too few to repay a fast copy."""


class Passes:
    """Gives the model's own logits, to float noise. Its weights must not change after the first call."""

    def __init__(self, model: Prepared) -> None:
        self.model = model
        self._copies: dict[torch.Size, Shortcuts | None] = {}

    def __call__(self, images: Tensor) -> Tensor:
        """Logits [M, classes] of `images` [M, C, H, W]."""
        return self.built(len(images), lambda rows: images[rows])

    @torch.no_grad()
    def built(self, count: int, build: Callable[[slice], Tensor]) -> Tensor:
        """Logits [count, classes] of images that `build` makes a batch at a time, given the batch's rows."""
        first = build(slice(0, min(count, self.model.batch_size)))

        def once(rows: slice) -> Tensor:
            return build(rows) if rows.start else first

        with self._counted(count):
            if (fast := self._fast(count, first[0])) is None:
                return torch.cat(
                    [self.model(once(rows)) for rows in batches(0, count, self.model.batch_size)]
                )
            return fast.network.run(count, once, fast.network.first, fast.network.last)

    def segments(self, image: Tensor, segments: Tensor, keep: Tensor, fill: Tensor) -> Tensor:
        """Logits [M, classes] of `image` [C, H, W] with whole segments switched off.

        `segments` is [H, W] int64 in 0..S−1, and a segment need not be connected. Where `keep` [M, S] is
        False, the segment's pixels come from `fill`, which broadcasts to [C, H, W].
        """
        packed, inverse = distinct_rows(np.packbits(~keep.cpu().numpy(), axis=1))
        off = np.unpackbits(packed, axis=1, count=keep.shape[1]).astype(bool)
        masks = SegmentMasks(Segmentation(segments, keep.shape[1]), torch.from_numpy(off).to(image.device))
        rows = torch.from_numpy(inverse).to(image.device)
        with self._counted(len(keep)):
            return self._masked(image, fill, masks)[rows]

    def windows(self, image: Tensor, boxes: Tensor, fill: Tensor) -> Tensor:
        """Logits [M, classes] of `image` with one box filled.

        `boxes` is [M, 4]: top, left, bottom, right, ends excluded.
        """
        with self._counted(len(boxes)):
            return self._masked(
                image, fill, WindowMasks.of(boxes.cpu().numpy(), image.shape[1:], image.device)
            )

    @torch.no_grad()
    def _masked(self, image: Tensor, fill: Tensor, masks: Masks) -> Tensor:
        if not len(masks):
            return self(image[None])[:0]
        if (fast := self._fast(len(masks), image)) is None:
            return self.built(len(masks), masked(image, fill, masks))
        return fast.logits(image, fill, masks)

    def _fast(self, count: int, image: Tensor) -> Shortcuts | None:
        if count * image.shape[1:].numel() < FEWEST_PIXELS:
            return None
        if image.shape not in self._copies:
            network = fast_copy(self.model, image.shape, image.device)
            self._copies[image.shape] = None if network is None else Shortcuts(network)
        return self._copies[image.shape]

    @contextmanager
    def _counted(self, count: int) -> Iterator[None]:
        """A call counts as the passes that were asked for, whatever was run for it."""
        before = self.model.passes
        yield
        self.model.passes = before + count

"""Occlusion by a sliding window."""

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Fill, Output, explainer
from bench.core.passes import Passes
from bench.core.removal import fill_for, host_outputs


@explainer(
    family="perturbation",
    needs=("passes",),
    source="Zeiler and Fergus (2014), arXiv 1311.2901; captum.attr.Occlusion",
)
def occlusion(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    *,
    passes: Passes,
    window: Count = 20,
    stride: Count = 10,
    fill: Fill = "black",
    output: Output = "logit",
) -> Tensor:
    """Slides a square over the image, and credits each pixel with the mean fall in the output while it is
    covered.

    As in Captum, every channel gets that credit, so the map is the fall times the number of channels. Along a
    side no longer than `window`, the window is a quarter of the side, and the stride shrinks with it. A
    stride longer than the window would skip pixels, so it is cut to the window.
    """
    image = images[0]
    channels, height, width = image.shape
    (tops, bottoms, rows), (lefts, rights, columns) = (
        _spans(side, window, stride) for side in (height, width)
    )
    corners = np.stack(np.broadcast_arrays(tops[:, None], lefts, bottoms[:, None], rights), -1).reshape(-1, 4)
    # An empty box gives the image itself by the same path, so a window that changes nothing scores exactly 0.
    boxes = torch.as_tensor(np.vstack([[0, 0, 0, 0], corners]), device=image.device)
    values = host_outputs(passes.windows(image, boxes, fill_for(image, fill)), output)[:, int(targets[0])]
    falls = (values[0] - values[1:]).reshape(len(tops), len(lefts))
    return image.new_tensor(channels * (rows @ falls @ columns.T))[None]


def _spans(side: int, window: int, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one side: where K windows start and end, and [side, K] weights that average over them."""
    stride = min(stride, window)
    if window >= side:
        narrow = max(1, side // 4)
        window, stride = narrow, max(1, stride * narrow // window)
    starts = np.arange(0, side - window + stride, stride)
    ends = np.minimum(starts + window, side)
    pixels = np.arange(side)[:, None]
    covers = (pixels >= starts) & (pixels < ends)
    return starts, ends, covers / covers.sum(1, keepdims=True)

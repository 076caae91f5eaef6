"""Ways to cut an image into segments: [H, W] int64, numbered from 0 without gaps."""

import numpy as np
from skimage.segmentation import quickshift

from .patches import patches

FEWEST = 8
"""Fewer superpixels than this cannot say where in an image the evidence is."""


def superpixels(image: np.ndarray) -> np.ndarray:
    """The superpixels of a float32 image [C, H, W].

    They are the `lime` package's default wherever that finds `FEWEST`. On a small or flat image it does not,
    so the kernel is narrowed, and the last resort is a 4 x 4 grid. The harness calls this in threads, ahead
    of the model.
    """
    colour = np.broadcast_to(image, (3, *image.shape[1:])).transpose(1, 2, 0).astype(np.float64)
    for kernel in (4, 2, 1):
        segments = quickshift(colour, kernel_size=kernel, max_dist=200, ratio=0.2)
        if segments.max() + 1 >= FEWEST:
            return segments
    return patches(image.shape, 4)


def bricks(shape: tuple[int, int], count: int, rng: np.random.Generator) -> np.ndarray:
    """Squares of 1/`count` of the image each, laid like bricks from a random origin.

    No more than three bricks meet at a point, which is the cheapest layout for the masked-pass engine.
    """
    height, width = shape
    side = max(1.0, np.sqrt(height * width / count))
    top, left = rng.random(2)
    rows = np.floor(np.arange(height)[:, None] / side + top)
    columns = np.floor(np.arange(width) / side + left + rows % 2 / 2)
    return renumbered(rows * (columns.max() + 1) + columns)


def renumbered(labels: np.ndarray) -> np.ndarray:
    """The same segments, in the same order, numbered from 0 without gaps."""
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape).astype(np.int64)

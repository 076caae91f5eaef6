"""Superpixels."""

import numpy as np
from skimage.segmentation import quickshift


def superpixels(image: np.ndarray) -> np.ndarray:
    """[H, W] int64 segments, numbered from 0 without gaps, of a float32 image [C, H, W].

    They are the `lime` package's default. The harness calls this in threads, ahead of the model.
    """
    colour = np.broadcast_to(image, (3, *image.shape[1:])).transpose(1, 2, 0).astype(np.float64)
    return quickshift(colour, kernel_size=4, max_dist=200, ratio=0.2)

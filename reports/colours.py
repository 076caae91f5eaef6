"""Colours that people with any common colour blindness can tell apart, and maps drawn in them."""

import numpy as np
from PIL import Image

SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b3a200")
"""After Okabe and Ito, with a yellow that shows on white."""
GREY = "#8a8f98"
DIVERGING = np.array([(20, 75, 150), (110, 170, 215), (255, 255, 255), (240, 135, 105), (165, 15, 40)])
"""From against, through zero, to for."""


def diverging(values: np.ndarray) -> np.ndarray:
    """[..., 3] in 0..255 for values in −1..1: blue against, white at zero and red for."""
    stops = np.linspace(-1, 1, len(DIVERGING))
    return np.stack([np.interp(values, stops, channel) for channel in DIVERGING.T], axis=-1)


def map_picture(values: np.ndarray, under: Image.Image) -> Image.Image:
    """A map [h, w] over a faint grey copy of its image, at the image's size.

    The scale is centred on zero, and ends at the 99th percentile of the map's magnitudes, because a few
    extreme pixels would else leave a gradient map white.
    """
    magnitudes = np.abs(values.astype(np.float32))
    top = float(np.quantile(magnitudes, 0.99) or magnitudes.max() or 1)
    colours = Image.fromarray(diverging(values / top).astype(np.uint8))
    shading = 0.72 + 0.28 / 255 * np.asarray(under.convert("L"))[..., None]
    return Image.fromarray(
        (np.asarray(colours.resize(under.size, Image.Resampling.BOX)) * shading).astype(np.uint8)
    )

"""Finding hair, the dermatoscope's dark rim and the lesion, with no training.

Each detector takes a float image [C, H, W] in 0..1 and gives an [H, W] bool mask, empty if it finds
nothing. Lengths are shares of the image's longer side, so that they hold at any resolution.
"""

import numpy as np
from scipy import ndimage
from skimage.filters import apply_hysteresis_threshold, threshold_otsu
from skimage.measure import regionprops
from skimage.morphology import convex_hull_image

_NEIGHBOURS = np.ones((3, 3), dtype=bool)
_HAIR_WIDTH = 0.025
_HAIR_STRAIGHT = 0.07
_HAIR_LENGTH = 0.15
_HAIR_DIRECTIONS = 24
_HAIR_CONTRAST = (0.025, 0.07)
"""How much darker than its surroundings a hair is everywhere, and somewhere."""
_LESION_CONTRAST = 0.04


def find_rim(image: np.ndarray) -> np.ndarray:
    """What lies outside the convex hull of the lit field, if that takes in two corners or more.

    The hull keeps a dark lesion that touches the rim out of it.
    """
    brightness = ndimage.uniform_filter(image.max(0), _pixels(image, 0.01))
    lit = brightness > 0.45 * np.quantile(brightness, 0.9)
    corners = np.ix_([0, -1], [0, -1])
    if lit[corners].sum() > 2 or not lit.any():
        return np.zeros_like(lit)
    return ~convex_hull_image(lit)


def find_hair(image: np.ndarray) -> np.ndarray:
    """Long, thin, nearly straight lines that are darker than what lies on both sides. Pale hair is missed."""
    grey = image.mean(0)
    bald = _without_lines(grey)
    # The offset keeps noise in nearly black places from counting as contrast.
    darkness = np.rint(255 * (bald - grey) / (bald + 0.2)).astype(np.uint8)
    along = _line_openings(darkness, max(_pixels(image, _HAIR_STRAIGHT), 7))
    # A texture is dark along every direction, and a hair along few.
    strength = (along.max(0) - along.mean(0)) / 255
    lines, _ = ndimage.label(apply_hysteresis_threshold(strength, *_HAIR_CONTRAST), _NEIGHBOURS)
    long = [line.label for line in regionprops(lines) if max(line.image.shape) > _HAIR_LENGTH * max(grey.shape)]
    core = darkness > 0.4 * ndimage.maximum_filter(darkness, 3)
    return np.isin(lines, long) & core & ~find_rim(image)


def find_lesion(image: np.ndarray) -> np.ndarray:
    """The largest, most central patch whose colour is far from that of the skin at the field's edge."""
    field = ndimage.binary_erosion(~find_rim(image), iterations=_pixels(image, 0.03) // 2 + 1, border_value=1)
    if not field.any():
        return field
    blur = max(field.shape) / 100
    colour = np.stack([ndimage.gaussian_filter(_without_lines(channel), blur) for channel in image])
    depth = ndimage.distance_transform_edt(np.pad(field, 1))[1:-1, 1:-1]
    depth /= depth.max()
    edge = field & (depth <= np.quantile(depth[field], 0.4))
    skin = np.median(colour[:, edge], axis=1)
    contrast = np.sqrt(np.mean((colour - skin[:, None, None]) ** 2, axis=0))
    threshold = max(0.8 * threshold_otsu(contrast[field]), _LESION_CONTRAST)
    patches, count = ndimage.label(field & (contrast > threshold))
    if not count:
        return np.zeros_like(field)
    weights = ndimage.sum_labels(depth**2, patches, np.arange(1, count + 1))
    return ndimage.binary_fill_holes(patches == 1 + np.argmax(weights))


def _pixels(image: np.ndarray, share: float) -> int:
    """The odd number of pixels that is nearest to this share of the longer side."""
    return 2 * int(share * max(image.shape[-2:]) / 2) + 1


def _without_lines(channel: np.ndarray) -> np.ndarray:
    """[H, W], with dark lines as thin as hair closed over."""
    return ndimage.grey_closing(channel, max(_pixels(channel, _HAIR_WIDTH), 3))


def _line_openings(values: np.ndarray, length: int) -> np.ndarray:
    """[directions, H, W]: at each pixel, the highest level that a whole line through it stays above."""
    reach = length // 2
    height, width = values.shape

    def shifted(array: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
        padded = np.pad(array, reach)
        return [padded[y : y + height, x : x + width] for y, x in offsets + reach]

    # Widening lets a straight line of pixels stay on a hair that is one pixel wide and slightly bent.
    wide = ndimage.maximum_filter(values, 2)
    openings = []
    for angle in np.linspace(0, np.pi, _HAIR_DIRECTIONS, endpoint=False):
        offsets = np.rint(np.outer(np.arange(-reach, reach + 1), [np.sin(angle), np.cos(angle)])).astype(int)
        eroded = np.min(shifted(wide, offsets), axis=0)
        openings.append(np.max(shifted(eroded, offsets), axis=0))
    return np.stack(openings)

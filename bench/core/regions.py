"""Finding hair, the dermatoscope's dark rim and the lesion, with no training.

Each detector takes a float image [C, H, W] in 0..1 and gives an [H, W] bool mask, empty if it finds
nothing. Lengths are shares of the image's longer side, so that they hold at any resolution.
"""

import math
from collections.abc import Callable
from functools import reduce, wraps

import numpy as np
from scipy import ndimage
from skimage.filters import apply_hysteresis_threshold, threshold_otsu
from skimage.measure import regionprops
from skimage.morphology import convex_hull_image

_WORKING_SIDE = 512
"""A larger image is reduced first, because the filters grow with it."""
_NEIGHBOURS = np.ones((3, 3), dtype=bool)
_HAIR_WIDTH = 0.025
_HAIR_STRAIGHT = 0.09
_HAIR_LENGTH = 0.15
_HAIR_ON_SKIN = 0.2
_HAIR_DIRECTIONS = 24
_HAIR_CONTRAST = (0.01, 0.045)
"""How much darker than its surroundings a hair is everywhere, and somewhere."""
_TEXTURE_WEIGHT = 2.5
_LESION_CONTRAST = 0.08


Detector = Callable[[np.ndarray], np.ndarray]


def _at_working_size(detector: Detector) -> Detector:
    @wraps(detector)
    def bounded(image: np.ndarray) -> np.ndarray:
        height, width = image.shape[1:]
        step = math.ceil(max(height, width) / _WORKING_SIDE)
        blocks = ndimage.uniform_filter(image, step, origin=-(step // 2), axes=(1, 2))[:, ::step, ::step]
        return detector(blocks).repeat(step, 0).repeat(step, 1)[:height, :width]

    return bounded


@_at_working_size
def find_rim(image: np.ndarray) -> np.ndarray:
    """What lies outside the convex hull of the lit field, if that takes in two corners or more.

    The hull keeps a dark lesion that touches the rim out of it.
    """
    # The opening takes out bright specks, lettering and frames, which would stretch the hull.
    brightness = ndimage.grey_opening(_without_lines(image.max(0)), _pixels(image, 0.05))
    lit = brightness > 0.45 * np.quantile(brightness, 0.9)
    corners = np.ix_([0, -1], [0, -1])
    if lit[corners].sum() > 2 or not lit.any():
        return np.zeros_like(lit)
    return ~convex_hull_image(lit)


@_at_working_size
def find_hair(image: np.ndarray) -> np.ndarray:
    """Long, thin, nearly straight lines that are darker than what lies on both sides. Pale hair is missed."""
    grey = image.mean(0)
    bald = _without_lines(grey)
    # The offset keeps noise in nearly black places from counting as contrast.
    darkness = np.rint(255 * (bald - grey) / (bald + 0.2)).astype(np.uint8)
    along = _line_openings(darkness, max(_pixels(image, _HAIR_STRAIGHT), 7))
    # A pigment network is dark along many directions, and a hair along few.
    strength = (along.max(0) - _TEXTURE_WEIGHT * along.mean(0)) / 255
    strength *= _inner_field(image)
    lines, _ = ndimage.label(apply_hysteresis_threshold(strength, *_HAIR_CONTRAST), _NEIGHBOURS)
    least = _HAIR_LENGTH * max(grey.shape)
    # Hair runs on over the skin, and the lesion's own streaks do not.
    hairs = [
        line.label
        for line in regionprops(lines, ~find_lesion(image))
        if max(line.image.shape) > least and line.intensity_mean > _HAIR_ON_SKIN
    ]
    core = darkness > 0.4 * ndimage.maximum_filter(darkness, 3)
    return np.isin(lines, hairs) & core


@_at_working_size
def find_lesion(image: np.ndarray) -> np.ndarray:
    """The largest, most central patch that is darker than the skin at the field's edge, or of another hue."""
    field = _inner_field(image)
    if not field.any():
        return field
    blur = max(field.shape) / 100
    colour = np.stack([ndimage.gaussian_filter(_without_lines(channel), blur) for channel in image])
    depth = ndimage.distance_transform_edt(np.pad(field, 1))[1:-1, 1:-1]
    depth /= depth.max()
    edge = field & (depth <= np.quantile(depth[field], 0.4))
    loss = 1 - (colour + 0.05) / (np.median(colour[:, edge], axis=1)[:, None, None] + 0.05)
    # Uneven light changes all channels alike, and is brightest in the middle, where the lesion is.
    contrast = loss.mean(0).clip(0) + np.ptp(loss, axis=0)
    threshold = max(0.85 * threshold_otsu(contrast[field]), _LESION_CONTRAST)
    patches, count = ndimage.label(field & (contrast > threshold))
    if not count:
        return np.zeros_like(field)
    weights = ndimage.sum_labels(depth**4, patches, np.arange(1, count + 1))
    return ndimage.binary_fill_holes(patches == 1 + np.argmax(weights))


def _inner_field(image: np.ndarray) -> np.ndarray:
    """All but the rim and a narrow band along it and along the image's edge, where frames and shadows lie."""
    return ndimage.minimum_filter(~find_rim(image), _pixels(image, 0.03), mode="constant")


def _pixels(image: np.ndarray, share: float) -> int:
    """The odd number of pixels that is nearest to this share of the longer side."""
    return 2 * int(share * max(image.shape[-2:]) / 2) + 1


def _without_lines(channel: np.ndarray) -> np.ndarray:
    """[H, W], with dark lines as thin as hair closed over."""
    width = max(_pixels(channel, _HAIR_WIDTH), 3)
    # Without the padding, a dark frame would be mirrored into a line.
    return ndimage.grey_closing(np.pad(channel, width, "edge"), width)[width:-width, width:-width]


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
        eroded = reduce(np.minimum, shifted(wide, offsets))
        openings.append(reduce(np.maximum, shifted(eroded, offsets)))
    return np.stack(openings)

"""The steps of `data.preprocess`, which change each image once, before it is resized and stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

import numpy as np
from PIL import Image, ImageEnhance
from pydantic import BeforeValidator, Field

from bench.core import Positive, Settings
from bench.core.errors import suggestion

Size = Sequence[int]
"""Height and width."""
Masks = dict[str, Image.Image]
"""Each covers the whole image, at any resolution, and is non-zero inside its region."""

_DETECTION_SIDE = 512
"""Hair and lesions are looked for on a copy whose longer side is at most this."""


class _Step(Settings):
    def apply(self, image: Image.Image, masks: Masks, size: Size) -> tuple[Image.Image, Masks]:
        raise NotImplementedError

    def needs(self, size: Size) -> Size | None:
        """The least input from which it can give an output of `size`; None for the full image."""
        return size


class Enhance(_Step):
    """Pillow's colour and sharpness enhancers, then clip(contrast · value + brightness) on 0..255."""

    use: Literal["enhance"] = "enhance"
    colour: Annotated[float, Field(ge=0)] = 1.2
    sharpness: Annotated[float, Field(ge=0)] = 25
    contrast: Positive = 1.5
    brightness: Annotated[float, Field(ge=-255, le=255)] = -20

    def apply(self, image: Image.Image, masks: Masks, size: Size) -> tuple[Image.Image, Masks]:
        image = ImageEnhance.Color(image).enhance(self.colour)
        image = ImageEnhance.Sharpness(image).enhance(self.sharpness)
        return _levels(image, [self.contrast] * len(image.getbands()), self.brightness), masks

    def needs(self, size: Size) -> Size | None:
        # Sharpening acts on neighbouring pixels, so it would be another filter at another resolution.
        return size if self.sharpness == 1 else None


class CentreCrop(_Step):
    """Keeps the central `share` of the height and of the width."""

    use: Literal["centre_crop"] = "centre_crop"
    share: Annotated[float, Field(gt=0, le=1)] = 0.75

    def apply(self, image: Image.Image, masks: Masks, size: Size) -> tuple[Image.Image, Masks]:
        whole = np.array(image.size)
        return _crop(image, masks, whole / 2, whole * self.share)

    def needs(self, size: Size) -> Size | None:
        return [math.ceil(side / self.share) for side in size]


class RemoveHair(_Step):
    """Paints hair over with the colour around it. The image's `hair` mask says where, or else a detector."""

    use: Literal["remove_hair"] = "remove_hair"

    def apply(self, image: Image.Image, masks: Masks, size: Size) -> tuple[Image.Image, Masks]:
        from scipy import ndimage

        from bench.core.regions import find_hair

        small = _reduced(image)
        hair = _region(masks["hair"], small) if "hair" in masks else find_hair(small)
        # A hair's blurred edge is darker than the skin too, and must not be what the gap is filled from.
        gap = ndimage.binary_dilation(hair, iterations=math.ceil(max(hair.shape) / 256))
        if gap.all() or not gap.any():
            return image, masks
        rows, columns = ndimage.distance_transform_edt(gap, return_distances=False, return_indices=True)
        filled = ndimage.gaussian_filter(small[:, rows, columns], (0, 1, 1))
        bands = [Image.fromarray(np.rint(band * 255).astype(np.uint8)) for band in filled]
        paint = Image.merge(image.mode, bands).resize(image.size, Image.Resampling.BILINEAR)
        return Image.composite(paint, image, Image.fromarray(gap).resize(image.size)), masks

    def needs(self, size: Size) -> Size | None:
        return [max(side, _DETECTION_SIDE) for side in size]


class ShadesOfGrey(_Step):
    """Colour constancy (Finlayson and Trezzi, 2004): scales the channels until their p-norms are equal.

    `power` 1 is the grey world, and a large one is the white patch.
    """

    use: Literal["shades_of_grey"] = "shades_of_grey"
    power: Annotated[float, Field(ge=1, le=100)] = 6

    def apply(self, image: Image.Image, masks: Masks, size: Size) -> tuple[Image.Image, Masks]:
        counts = np.reshape(image.histogram(), (-1, 256))
        light = (counts @ np.linspace(0, 1, 256) ** self.power) ** (1 / self.power)
        grey = np.sqrt(np.mean(light**2))
        gains = np.divide(grey, light, out=np.ones_like(light), where=light > 0)
        return _levels(image, gains.tolist(), 0), masks


class CropToLesion(_Step):
    """Crops to the lesion and a `margin` on each side, given as a share of the lesion's extent.

    The image's mask says where, or else a detector. The box widens to the shape of `data.size` where the
    image has room. An image with no lesion is left whole.
    """

    use: Literal["crop_to_lesion"] = "crop_to_lesion"
    margin: Annotated[float, Field(ge=0)] = 0.1

    def apply(self, image: Image.Image, masks: Masks, size: Size) -> tuple[Image.Image, Masks]:
        from bench.core.regions import find_lesion

        lesion = masks["mask"] if "mask" in masks else Image.fromarray(find_lesion(_reduced(image)))
        if (bounds := lesion.getbbox()) is None:
            return image, masks
        start, end = np.reshape(bounds, (2, 2)) * image.size / lesion.size
        shape = np.array(size[::-1])
        extent = shape * np.max((end - start) * (1 + 2 * self.margin) / shape)
        return _crop(image, masks, (start + end) / 2, extent)

    def needs(self, size: Size) -> Size | None:
        return None


_AnyStep = Enhance | CentreCrop | RemoveHair | ShadesOfGrey | CropToLesion
_NAMES = tuple(step.model_fields["use"].default for step in get_args(_AnyStep))


def _as_mapping(item: Any) -> Any:
    item = {"use": item} if isinstance(item, str) else item
    if isinstance(item, dict) and "use" in item and item["use"] not in _NAMES:
        raise ValueError(f"unknown step {item['use']!r}{suggestion(str(item['use']), _NAMES)}")
    return item


Step = Annotated[
    _AnyStep, Field(discriminator="use"), BeforeValidator(_as_mapping, _AnyStep | Literal[_NAMES])
]
"""One item of `data.preprocess`: a name, or a mapping with `use` and that step's options."""


def preprocess(
    steps: Sequence[Step], image: Image.Image, masks: Masks, size: Size
) -> tuple[Image.Image, Masks]:
    """An upright 8-bit RGB or greyscale image and its masks, after each step in turn."""
    for step in steps:
        image, masks = step.apply(image, masks, size)
    return image, masks


def draft_size(steps: Sequence[Step], size: Size) -> tuple[int, int] | None:
    """The least (height, width) at which a JPEG may be decoded, or None if the steps need all of it."""
    for step in reversed(steps):
        if (needed := step.needs(size)) is None:
            return None
        size = needed
    return size[0], size[1]


def _levels(image: Image.Image, gains: Sequence[float], offset: float) -> Image.Image:
    """clip(gain · value + offset), with a gain for each channel."""
    table = np.outer(gains, np.arange(256)) + offset
    return image.point(np.rint(table).clip(0, 255).astype(int).ravel().tolist())


def _crop(
    image: Image.Image, masks: Masks, centre: np.ndarray, extent: np.ndarray
) -> tuple[Image.Image, Masks]:
    """The box of this (x, y) centre and extent, moved and then cut to fit inside the image."""
    extent = np.rint(extent).clip(1, image.size)
    start = np.rint(centre - extent / 2).clip(0, image.size - extent)
    box = np.array([start, start + extent])

    def cropped(layer: Image.Image) -> Image.Image:
        # On a mask of another resolution the box falls between pixels, which `Image.crop` would round.
        own = box * layer.size / image.size
        width, height = np.maximum(extent, np.rint(own[1] - own[0])).astype(int).tolist()
        return layer.resize((width, height), Image.Resampling.NEAREST, tuple(own.ravel().tolist()))

    return cropped(image), {name: cropped(mask) for name, mask in masks.items()}


def _reduced(image: Image.Image) -> np.ndarray:
    """float32 [C, h, w] in 0..1, small enough for the detectors."""
    small = image.copy()
    small.thumbnail((_DETECTION_SIDE, _DETECTION_SIDE), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(small, dtype=np.float32)).transpose(2, 0, 1) / 255


def _region(mask: Image.Image, pixels: np.ndarray) -> np.ndarray:
    """[h, w] bool: the pixels of [C, h, w] that the mask touches, so that a thin line survives."""
    height, width = pixels.shape[1:]
    return np.asarray(mask.convert("F").resize((width, height), Image.Resampling.BOX)) > 0

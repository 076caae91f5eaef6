"""From a file or an array to upright 8-bit pixels and masks of the suite's size."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from bench.core.errors import BadInput

from .listing import OBJECT_MASK, Generated, Source
from .preprocess import Step, draft_size, preprocess

MAX_PIXELS = 150_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""
_MOST_LABELS = 16
"""A mask with more grey levels than this has soft edges, not a number for each object."""


@dataclass(frozen=True)
class Item:
    """One image and its masks, not yet decoded."""

    id: str
    image: Source | Generated
    masks: Mapping[str, Source]


@dataclass(frozen=True)
class Recipe:
    size: tuple[int, int]
    steps: Sequence[Step] = ()
    grey: bool = False
    """Make colour images grey."""
    masks_drawn_on: Literal["auto", "upright", "stored"] = "auto"


def decode(item: Item, recipe: Recipe) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """uint8 [H, W, C], where C is 1 for a greyscale image, and [H, W] bool masks.

    The `BadInput` that it raises has a line for each of the item's files that is at fault.
    """
    source, sources = item.image.make() if isinstance(item.image, Generated) else (item.image, item.masks)
    image, orientation, masks, faults = None, 1, {}, []
    try:
        with _opened(source, item.id) as opened:
            orientation = _orientation(opened)
            image = _upright(opened, draft_size(recipe.steps, recipe.size))
    except BadInput as error:
        faults.append(str(error))
    for name, source in {**sources, **item.masks}.items():
        try:
            with _opened(source, f"{item.id} ({name})") as opened:
                masks[name] = _aligned(opened, image or opened, orientation, recipe)
        except BadInput as error:
            faults.append(str(error))
    if faults or image is None:
        raise BadInput("\n".join(faults))

    image, masks = preprocess(recipe.steps, image, masks, recipe.size)
    image = (image.convert("L") if recipe.grey else image).resize(
        recipe.size[::-1], Image.Resampling.BILINEAR
    )
    pixels = np.atleast_3d(np.asarray(image))
    return pixels, {name: _resized(name, masks[name], recipe.size) for name in sorted(masks)}


def natural_size(item: Item) -> tuple[int, int]:
    """The upright image's height and width."""
    with _opened(item.image.make()[0] if isinstance(item.image, Generated) else item.image, item.id) as image:
        # Pillow gives a TIFF's size as it will be once turned.
        sideways = _orientation(image) in _SIDEWAYS and image.format != "TIFF"
        return (image.width, image.height) if sideways else (image.height, image.width)


@contextmanager
def _opened(source: Source, name: str) -> Iterator[Image.Image]:
    """Pillow reads lazily, so what goes wrong anywhere in the block is the file's fault."""
    name = name if isinstance(source, np.ndarray) else str(source)
    too_large = f"{name}: the limit for an image is {MAX_PIXELS // 10**6} million pixels"
    try:
        with (
            _wrapped(source) if isinstance(source, np.ndarray) else Image.open(source, "r", _FORMATS) as image
        ):
            if image.width * image.height > MAX_PIXELS:
                raise BadInput(too_large)
            yield image
    except Image.DecompressionBombError:
        raise BadInput(too_large) from None
    except UnidentifiedImageError:
        raise BadInput(f"{name}: damaged, or not a JPEG, PNG, TIFF, BMP or WebP image") from None
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise BadInput(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def _wrapped(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] not in (1, 3, 4):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] not in (1, 3, 4):
        raise ValueError(f"the shape {list(pixels.shape)} is not [H, W], [H, W, C] or [C, H, W]")
    pixels = _bytes(pixels, 65535 if pixels.dtype == np.uint16 else 255)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _bytes(values: np.ndarray, white: int) -> np.ndarray:
    """Integers in 0..`white`, or floats in 0..1, scaled to uint8."""
    if values.dtype == np.uint8:
        return values
    white = 1 if values.dtype.kind in "fb" else white
    scaled = np.rint(values * np.float32(255 / white))
    if not (scaled.min() >= 0 and scaled.max() <= 255):
        raise ValueError(f"its {values.dtype} values span {values.min()} to {values.max()}, not 0 to {white}")
    return scaled.astype(np.uint8)


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(2, 9) else 1


def _upright(image: Image.Image, least: tuple[int, int] | None) -> Image.Image:
    """An L or RGB copy. A JPEG is decoded at a half, quarter or eighth if that is `least` (H, W) or more."""
    if least is not None:
        image.draft(None, least if _orientation(image) in _SIDEWAYS else least[::-1])
    ImageOps.exif_transpose(image, in_place=True)
    return eight_bit(image)


def eight_bit(image: Image.Image) -> Image.Image:
    """An L or RGB copy, without any alpha."""
    if image.mode[0] in "IF":
        return Image.fromarray(_bytes(np.asarray(image), 65535))
    image.info.pop("transparency", None)
    grey = image.mode in ("1", "L", "LA")
    if image.mode == "P":
        grey = not np.ptp(np.reshape(image.getpalette() or [0, 0, 0], (-1, 3)), axis=1).any()
    return image.convert("L" if grey else "RGB")


def _aligned(mask: Image.Image, image: Image.Image, orientation: int, recipe: Recipe) -> Image.Image:
    """`mask` as 0 and 255, turned to lie on the upright `image`, whose file has this EXIF orientation."""
    turns_itself = _orientation(mask) != 1
    ImageOps.exif_transpose(mask, in_place=True)
    mask = Image.fromarray(inside(mask)).convert("L")
    if orientation != 1 and not turns_itself:
        drawn_on = recipe.masks_drawn_on
        if drawn_on == "auto" and not (orientation in _SIDEWAYS and _agreement(mask, image)):
            raise ValueError(
                "its image is turned by an EXIF tag, and the shapes do not show whether the mask should "
                "turn too; set data.masks_drawn_on to upright (as viewers show the image) or stored"
            )
        if drawn_on == "stored" or (drawn_on == "auto" and _agreement(mask, image) < 0):
            mask.getexif()[ExifTags.Base.Orientation] = orientation
            ImageOps.exif_transpose(mask, in_place=True)
    if _agreement(mask, image) < 0:
        raise ValueError("one of this mask and its image is in portrait and the other in landscape")
    return mask


def _agreement(mask: Image.Image, image: Image.Image) -> int:
    """Positive if both are landscape or both portrait, negative if they differ, and 0 if one is square."""
    return (mask.width - mask.height) * (image.width - image.height)


def inside(mask: Image.Image) -> np.ndarray:
    """[H, W] bool: what is not transparent if part of the mask is, and otherwise what is not black."""
    if mask.mode[0] in "IF":
        values = np.asarray(mask)
        return values > (0.5 if mask.mode == "F" else 0)
    lossy = mask.format == "JPEG"
    if mask.has_transparency_data and (alpha := np.asarray(mask.convert("RGBA"))[..., 3]).min() == 0:
        values = alpha
    elif mask.mode == "P":
        indices = np.asarray(mask)
        values = np.resize(np.reshape(mask.getpalette() or [0, 0, 0], (-1, 3)).max(1), 256).astype(np.uint8)[
            indices
        ]
        # Without both black and another colour, the palette is only for show.
        values = values if values.min() == 0 < values.max() or not np.ptp(indices) else indices
    else:
        values = np.maximum.reduce([np.asarray(band) for band in eight_bit(mask).split()])
    top = int(values.max())
    soft = top > 127 and Image.fromarray(values).getcolors(_MOST_LABELS) is None
    return values > (top // 2 if lossy or soft else 0)


def _resized(name: str, mask: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """The object has the pixels that it covers by half. A region, perhaps thin hair, has all it touches."""
    cover = np.asarray(mask.resize(size[::-1], Image.Resampling.BOX))
    return cover > 127 if name == OBJECT_MASK and cover.max() > 127 else cover > 0

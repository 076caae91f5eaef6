import numpy as np
import pytest
from PIL import Image

from bench.core import BadInput
from bench.data import decode as decoding
from bench.data.decode import Item, Recipe, decode, natural_size
from bench.data.preprocess import CentreCrop
from tests.data.pictures import noise, save

SIZE = (6, 8)
SHAPE = np.zeros(SIZE, bool)
SHAPE[:2, :5] = True
# What a camera stores for each EXIF orientation, given the upright picture.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def decoded(image, mask=None, size=SIZE, **recipe):
    pixels, masks = decode(Item("x", image, {} if mask is None else {"mask": mask}), Recipe(size, **recipe))
    return pixels if mask is None else (pixels, masks["mask"])


def tag(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def paletted(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize("extension", ["png", "PNG", "tif", "bmp", "webp"])
def test_lossless_formats_give_their_pixels(tmp_path, extension):
    assert np.array_equal(decoded(save(tmp_path / f"a.{extension}", noise(0), lossless=True)), noise(0))


@pytest.mark.parametrize("extension", ["jpg", "tif"])
def test_cmyk_becomes_rgb(tmp_path, extension):
    path = save(tmp_path / f"a.{extension}", Image.new("CMYK", (8, 6), (255, 0, 55, 0)))
    assert np.abs(decoded(path).astype(int) - (0, 255, 200)).max() <= 2


def test_alpha_is_dropped(tmp_path):
    pixels = noise(0, (6, 8, 4))
    assert np.array_equal(decoded(save(tmp_path / "a.png", pixels)), pixels[..., :3])
    assert np.array_equal(decoded(save(tmp_path / "b.png", pixels[..., :2])), pixels[..., :1])


def test_a_palette_gives_its_colours_and_a_grey_one_gives_one_channel(tmp_path):
    colours = np.array([[200, 0, 9], [1, 2, 3]])
    path = save(tmp_path / "a.png", paletted(SHAPE, colours), transparency=b"\x80\xff")
    assert np.array_equal(decoded(path), colours[SHAPE * 1])
    path = save(tmp_path / "b.png", paletted(SHAPE, [[9] * 3, [70] * 3]))
    assert np.array_equal(decoded(path), np.where(SHAPE, 70, 9)[..., None])


@pytest.mark.parametrize(
    ("extension", "dtype", "scale"),
    [
        ("png", "<u2", 257),
        ("tif", "<u2", 257),
        ("tif", ">u2", 257),
        ("tif", "i4", 257),
        ("tif", "f4", 1 / 255),
    ],
)
def test_deep_images_are_scaled_not_clipped(tmp_path, extension, dtype, scale):
    grey = noise(0, SIZE)
    path = save(tmp_path / f"a.{extension}", (grey.astype(float) * scale).astype(dtype))
    assert np.array_equal(decoded(path)[..., 0], grey)


def test_arrays_in_any_usual_form():
    for array in (noise(0), noise(0) / 255, noise(0).transpose(2, 0, 1), noise(0).astype(np.uint16) * 257):
        assert np.array_equal(decoded(array), noise(0))
    with pytest.raises(BadInput, match="not 0 to 1"):
        decoded(noise(0) / 100 - 1)


@pytest.mark.parametrize("extension", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_images_and_masks_are_turned_upright(tmp_path, extension, orientation):
    store = STORED[orientation]
    image = save(tmp_path / f"a.{extension}", store(noise(0)), exif=tag(orientation), lossless=True)
    assert natural_size(Item("x", image, {})) == SIZE
    masks = {
        "upright": save(tmp_path / "upright.png", SHAPE),
        "stored": save(tmp_path / "stored.png", store(SHAPE)),
        "auto": save(tmp_path / "tagged.png", store(SHAPE), exif=tag(orientation)),
    }
    for drawn_on, path in masks.items():
        pixels, mask = decoded(image, path, masks_drawn_on="auto" if orientation > 4 else drawn_on)
        assert np.array_equal(pixels, noise(0))
        assert np.array_equal(mask, SHAPE)


def test_a_mask_that_could_lie_either_way_is_not_guessed(tmp_path):
    with pytest.raises(BadInput, match="masks_drawn_on"):
        decoded(save(tmp_path / "a.jpg", noise(0), exif=tag(3)), SHAPE)
    with pytest.raises(BadInput, match="portrait"):
        decoded(noise(0), SHAPE.T)


@pytest.mark.parametrize("orientation", [1, 6])
def test_reduced_jpeg_decoding_keeps_the_detail_that_a_crop_needs(tmp_path, orientation):
    stripes = np.tile(np.arange(256) // 4 % 2 * 255, (128, 1)).astype(np.uint8)
    path = save(tmp_path / "a.jpg", STORED[orientation](stripes), quality=95, exif=tag(orientation))
    pixels = decoded(path, size=(16, 32), steps=[CentreCrop(share=0.25)])
    expected = Image.fromarray(stripes[48:80, 96:160]).resize((32, 16), Image.Resampling.BILINEAR)
    assert np.abs(pixels[..., 0] - np.asarray(expected, float)).mean() < 40 < np.std(expected)


MASKS = {
    "bits.png": SHAPE,
    "ones.png": SHAPE.astype(np.uint8),
    "full.png": SHAPE * np.uint8(255),
    "full.jpg": SHAPE * np.uint8(255),
    "deep.png": SHAPE.astype(np.uint16),
    "labels.png": (SHAPE * [1, 1, 2, 3, 255, 0, 0, 0]).astype(np.uint8),
    "soft.png": np.where(SHAPE, 255 - noise(0, SIZE) // 4, noise(0, SIZE) // 4),
    "dim blue.png": SHAPE[..., None] * np.uint8([0, 0, 1]),
    "opaque.png": np.dstack([SHAPE, SHAPE, SHAPE, SHAPE | True]) * np.uint8(255),
    "alpha.png": SHAPE[..., None] * np.uint8([0, 0, 0, 255]),
    "palette.png": paletted(SHAPE, [[0, 0, 0], [128, 0, 0]]),
    "white first.png": paletted(~SHAPE, [[255, 255, 255], [0, 0, 0]]),
    "viridis.png": paletted(SHAPE, [[68, 1, 84], [253, 231, 37]]),
    "larger.png": np.kron(SHAPE, np.ones((3, 3), bool)),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_form_of_mask(tmp_path, name):
    assert np.array_equal(decoded(noise(0), save(tmp_path / name, MASKS[name]))[1], SHAPE)


def test_a_thin_region_and_a_tiny_object_survive_reduction():
    hair, dot = np.zeros((2, 60, 80), bool)
    hair[33], dot[12, 71] = True, True
    _, masks = decode(Item("x", noise(0), {"hair": hair, "mask": dot}), Recipe(SIZE))
    assert np.argwhere(masks["hair"]).tolist() == [[3, x] for x in range(8)]
    assert np.argwhere(masks["mask"]).tolist() == [[1, 7]]


def test_too_many_pixels_are_refused_from_the_header(tmp_path, monkeypatch):
    path = save(tmp_path / "a.png", noise(0))
    path.write_bytes(path.read_bytes()[:60])
    monkeypatch.setattr(decoding, "MAX_PIXELS", 47)
    with pytest.raises(BadInput, match="the limit for an image"):
        decoded(path)

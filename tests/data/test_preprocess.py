import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from pydantic import TypeAdapter, ValidationError

from bench.data.preprocess import Step, draft_size, preprocess
from bench.data.synthetic import synthetic

NAMES = ["enhance", "centre_crop", "remove_hair", "shades_of_grey", "crop_to_lesion"]
STEPS = TypeAdapter(list[Step])


def after(steps, pixels, size=(8, 8), **masks):
    masks = {name: Image.fromarray(mask) for name, mask in masks.items()}
    image, masks = preprocess(STEPS.validate_python(steps), Image.fromarray(pixels), masks, size)
    return np.asarray(image), {name: np.asarray(mask) for name, mask in masks.items()}


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def lesion(*artefacts):
    return synthetic(size=(120, 160), seed=1, artefacts=artefacts).images[0].make()


def test_enhance_is_the_studys_recipe():
    pixels = noise(9, 12, 3) // 16 + np.uint8([150, 100, 60])
    sharp = ImageEnhance.Sharpness(ImageEnhance.Color(Image.fromarray(pixels)).enhance(1.2)).enhance(25)
    assert np.abs(after(["enhance"], pixels)[0] - np.clip(1.5 * np.asarray(sharp) - 20, 0, 255)).max() <= 0.5


def test_contrast_and_brightness_clip():
    step = {"use": "enhance", "sharpness": 1}
    assert after([step], np.uint8([[0, 10, 100, 200]]))[0].tolist() == [[0, 0, 130, 255]]


def test_centre_crop_keeps_the_middle_three_quarters():
    pixels = noise(8, 16, 3)
    image, masks = after(["centre_crop"], pixels, hair=pixels[..., 0] > 127)
    assert np.array_equal(image, pixels[1:7, 2:14])
    assert np.array_equal(masks["hair"], image[..., 0] > 127)


@pytest.mark.parametrize("step", ["centre_crop", "crop_to_lesion"])
@pytest.mark.parametrize(("image_scale", "mask_scale"), [(1, 1), (1, 3), (3, 1)])
def test_masks_of_any_resolution_follow_a_crop(step, image_scale, mask_scale):
    shape = np.zeros((20, 30), dtype=bool)
    shape[2:9, 17:24] = np.tri(7)
    pixels, mask = (shape.repeat(scale, 0).repeat(scale, 1) for scale in (image_scale, mask_scale))
    image, masks = after([step], pixels * np.uint8(255), mask=mask)
    followed = Image.fromarray(masks["mask"]).resize(image.shape[::-1], Image.Resampling.NEAREST)
    assert image.size < pixels.size
    assert np.array_equal(followed, image > 0)


def test_crop_to_lesion_adds_a_margin_and_takes_the_final_shape():
    pixels, mask = noise(40, 60), np.zeros((40, 60), dtype=bool)
    mask[10:20, 30:34] = True
    assert np.array_equal(after(["crop_to_lesion"], pixels, (5, 10), mask=mask)[0], pixels[9:21, 20:44])


def test_a_crop_at_the_edge_moves_inside():
    pixels, mask = noise(40, 60), np.zeros((40, 60), dtype=bool)
    mask[:10, 50:] = True
    assert np.array_equal(after(["crop_to_lesion"], pixels, mask=mask)[0], pixels[:12, 48:])


def test_crop_to_lesion_detects_without_a_mask():
    pixels, truth = lesion()
    _, masks = after(["crop_to_lesion"], pixels, truth=truth["mask"])
    assert masks["truth"].sum() == truth["mask"].sum()
    assert masks["truth"].mean() > 0.35 > 2 * truth["mask"].mean()


def test_an_image_with_no_lesion_stays_whole():
    assert after(["crop_to_lesion"], np.full((20, 30), 200, np.uint8))[0].shape == (20, 30)
    assert after(["crop_to_lesion"], noise(20, 30), mask=np.zeros((20, 30), bool))[0].shape == (20, 30)


def test_shades_of_grey_by_hand():
    # The light is (100, 50, 50), whose root mean square is 70.7.
    assert after(["shades_of_grey"], np.uint8([[[100, 50, 50]]]))[0].tolist() == [[[71, 71, 71]]]


@pytest.mark.parametrize("power", [1, 6])
def test_shades_of_grey_equalises_the_channels_norms(power):
    tinted = (noise(30, 30, 3) * [0.8, 0.5, 0.3]).astype(np.uint8)
    image, _ = after([{"use": "shades_of_grey", "power": power}], tinted)
    norms = np.linalg.norm(image.reshape(-1, 3), power, axis=0)
    assert norms == pytest.approx(norms.mean(), rel=0.005)


@pytest.mark.parametrize("given_mask", [True, False])
def test_remove_hair_restores_the_skin_and_leaves_the_rest(given_mask):
    hairy, masks = lesion("hair")
    hair, skin = masks["hair"], ~masks["hair"] & ~masks["mask"]
    bald, _ = after(["remove_hair"], hairy, **({"hair": hair} if given_mask else {}))

    def darkening(image):
        return hairy[skin].mean() - image[hair & ~masks["mask"]].mean()

    assert darkening(hairy) > 100
    assert abs(darkening(bald)) < 15
    assert (bald == hairy).all(2).mean() > 0.85


def test_remove_hair_leaves_a_hairless_image_alone():
    pixels, _ = lesion()
    assert np.array_equal(after(["remove_hair"], pixels)[0], pixels)


@given(st.lists(st.sampled_from(NAMES), max_size=3), st.integers(1, 20), st.integers(1, 20), st.booleans())
def test_any_steps_keep_the_channels_and_the_masks(steps, height, width, colour):
    pixels = noise(height, width, 3) if colour else noise(height, width)
    image, masks = after(steps, pixels, rim=np.ones((height, width), dtype=bool))
    assert (image.ndim, image.dtype) == (pixels.ndim, np.uint8)
    assert masks["rim"].shape == image.shape[:2]
    assert masks["rim"].all()


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], (30, 60)),
        (["shades_of_grey", "centre_crop"], (40, 80)),
        ([{"use": "centre_crop", "share": 0.5}, "remove_hair"], (1024, 1024)),
        ([{"use": "enhance", "sharpness": 1}], (30, 60)),
        (["enhance", "centre_crop"], None),
        (["crop_to_lesion"], None),
    ],
)
def test_draft_size(steps, expected):
    assert draft_size(STEPS.validate_python(steps), (30, 60)) == expected


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("center_crop", "did you mean 'centre_crop'"),
        ({"use": "centre_crop", "share": 0}, "greater than 0"),
        ({"use": "centre_crop", "share": "0.5"}, "valid number"),
        ({"use": "enhance", "color": 1}, "color"),
    ],
)
def test_bad_steps_are_refused(step, message):
    with pytest.raises(ValidationError, match=message):
        STEPS.validate_python([step])

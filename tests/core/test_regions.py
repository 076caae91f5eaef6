import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bench.core.regions import find_hair, find_lesion, find_rim
from bench.data.synthetic import synthetic

DETECTORS = {"mask": find_lesion, "hair": find_hair, "rim": find_rim}


def channels_first(image):
    return np.asarray(image, dtype=np.float32).transpose(2, 0, 1) / 255


def drawn(size, artefacts):
    for image in synthetic(size=size, seed=0, images=7, class_count=7, artefacts=artefacts).images:
        pixels, masks = image.make()
        yield channels_first(pixels), masks


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@pytest.mark.parametrize("size", [(48, 64), (150, 200)])
@pytest.mark.parametrize(("name", "least"), [("mask", 0.85), ("hair", 0.65), ("rim", 0.95)])
def test_detectors_find_what_was_drawn(size, name, least):
    overlaps = [dice(DETECTORS[name](image), masks[name]) for image, masks in drawn(size, ["hair", "rim"])]
    assert np.mean(overlaps) > least


@pytest.mark.parametrize("detector", DETECTORS.values())
def test_a_large_image_gets_the_masks_of_its_reduced_copy(detector):
    image, _ = next(drawn((260, 350), ["hair", "rim"]))
    found = detector(image.repeat(3, 1).repeat(3, 2)[:, :-1, :-2])
    assert found.shape == (779, 1048)
    assert dice(found[::3, ::3], detector(image)) > 0.99


def test_a_clean_image_has_no_hair_and_no_rim():
    for image, _ in drawn((96, 128), []):
        assert not find_hair(image).any()
        assert not find_rim(image).any()


@pytest.mark.parametrize("level", [0, 0.6, 1])
@pytest.mark.parametrize("detector", DETECTORS.values())
def test_a_blank_image_has_nothing(detector, level):
    assert not detector(np.full((3, 40, 50), level, dtype=np.float32)).any()


def test_a_dark_lesion_is_not_rim_in_a_corner_or_beside_the_rim():
    rows, columns = np.mgrid[-40:41, -40:41]
    corner = np.hypot(rows + 40, columns + 40) < 30
    assert not find_rim(np.where(corner, 0.05, 0.8)[None]).any()

    rim, lesion = np.hypot(rows, columns) > 38, np.hypot(rows, columns - 27) < 13
    found = find_rim(np.where(rim | lesion, 0.05, 0.8)[None])
    assert dice(found, rim) > 0.9
    # The hull is a chord where the lesion meets the rim, and the sliver beyond it is lost.
    assert not found[lesion & (columns < 33)].any()


def test_a_streak_is_hair_only_if_it_leaves_the_lesion():
    rows, columns = np.mgrid[-50:50, -50:50]
    image = np.where(np.hypot(rows, columns) < 30, 0.4, 0.8)[None]
    image[0, 50, 30:70] = 0.1
    assert not find_hair(image).any()
    image[0, 50] = 0.1
    assert find_hair(image)[50, 5:95].all()


@given(st.sampled_from([1, 3]), st.integers(1, 20), st.integers(1, 20), st.integers(0, 99))
def test_any_image_gets_a_mask_of_its_own_size(channels, height, width, seed):
    image = np.random.default_rng(seed).random((channels, height, width), dtype=np.float32) ** 3
    for detector in DETECTORS.values():
        found = detector(image)
        assert (found.shape, found.dtype) == ((height, width), bool)


def test_lesions_agree_with_the_masks_of_ham10000(real_data):
    masks = {path.name[:12]: path for path in (real_data / "ham10000").rglob("*_segmentation.png")}
    overlaps = []
    for path in sorted((real_data / "ham10000").rglob("*.jpg"))[::334]:
        image = Image.open(path)
        truth = np.asarray(Image.open(masks[path.stem]).convert("L").resize(image.size)) > 127
        overlaps.append(dice(find_lesion(channels_first(image)), truth))
    assert np.mean(overlaps) > 0.75


def test_real_hair_and_rims(real_data):
    def photograph(name):
        return channels_first(Image.open(next((real_data / "isic").rglob(f"{name}*.jpg"))).resize((224, 224)))

    hairy, bare, round_field = map(photograph, ["ISIC_0000043", "ISIC_0000001", "ISIC_0000004"])
    assert find_hair(hairy).mean() > 0.1
    assert not find_hair(bare).any()
    assert not find_rim(bare).any()
    assert 0.4 < find_rim(round_field).mean() < 0.65

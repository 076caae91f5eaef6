import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lime.lime_image import LimeImageExplainer
from PIL import Image

from bench.core.segments import FEWEST, bricks, superpixels


def count(segments):
    labels = np.unique(segments)
    assert segments.dtype == np.int64
    assert labels.tolist() == list(range(len(labels)))
    return len(labels)


def test_superpixels_of_a_real_image_are_those_of_lime(real_data):
    pixels = np.asarray(Image.open(min((real_data / "ham10000").rglob("ISIC_*.jpg"))), dtype=np.float32) / 255
    library = LimeImageExplainer().explain_instance(
        pixels.astype(np.float64), lambda batch: np.ones((len(batch), 1)), num_samples=2
    )
    np.testing.assert_array_equal(superpixels(pixels.transpose(2, 0, 1)), library.segments)


def test_a_thin_stroke_has_several_superpixels():
    image = np.zeros((1, 28, 28), dtype=np.float32)
    image[0, 4:24, 14] = 1
    assert count(superpixels(image)) >= FEWEST


@pytest.mark.parametrize("flat", [True, False])
@given(channels=st.sampled_from([1, 3]), height=st.integers(1, 24), width=st.integers(1, 24))
def test_small_images_have_several_superpixels(flat, channels, height, width):
    image = np.random.default_rng(0).random((channels, height, width), dtype=np.float32) * (not flat)
    segments = superpixels(image)
    assert segments.shape == (height, width)
    assert count(segments) >= min(FEWEST, min(height, 4) * min(width, 4))


@given(st.integers(0, 99))
def test_bricks_have_the_area_asked_for_and_only_three_meet(seed):
    segments = bricks((60, 90), 24, np.random.default_rng(seed))
    assert count(segments) >= 24
    assert np.bincount(segments.ravel()).max() == 15 * 15
    corners = np.lib.stride_tricks.sliding_window_view(segments, (7, 7)).reshape(-1, 49)
    assert (np.diff(np.sort(corners)) != 0).sum(1).max() + 1 == 3

import pytest
import torch
from captum.attr import Occlusion
from hypothesis import given
from hypothesis import strategies as st

from bench.explainers.occlusion import occlusion
from tests.explainers.players import call, linear_net, noise, small_net


def from_captum(net, image, window, stride):
    channels = len(image)
    return (
        Occlusion(net)
        .attribute(
            image[None],
            target=1,
            sliding_window_shapes=(channels, window, window),
            strides=(channels, stride, stride),
            perturbations_per_eval=64,
        )
        .sum(1)
    )


@given(st.sampled_from([1, 3]), st.integers(7, 12), st.integers(7, 12), st.integers(3, 6), st.integers(2, 3))
def test_equals_captum(channels, height, width, window, stride):
    net, image = small_net(channels), noise(channels, height, width)
    maps = call(occlusion, net, image, 1, window=window, stride=stride)
    torch.testing.assert_close(maps, from_captum(net, image, window, stride), atol=1e-4, rtol=0)


def test_defaults_equal_captum():
    net, image = small_net(), noise(3, 32, 45)
    torch.testing.assert_close(
        call(occlusion, net, image, 1), from_captum(net, image, 20, 10), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("shape", [(3, 3), (8, 12), (20, 20), (1, 16)])
def test_an_image_no_larger_than_the_window_still_shows_where(shape):
    weights = torch.zeros(2, 1, *shape)
    weights[0, 0, -1, -1] = 1
    maps = call(occlusion, linear_net(weights), torch.ones(1, *shape), 0)[0]
    assert maps[-1, -1] == 1
    assert maps[0, 0] == 0


def test_a_window_smaller_than_the_stride_skips_no_pixel():
    net, image = small_net(), noise(3, 12, 16)
    maps = call(occlusion, net, image, 1, window=4)
    torch.testing.assert_close(maps, from_captum(net, image, 4, 4), atol=1e-4, rtol=0)

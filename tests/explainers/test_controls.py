import numpy as np
import pytest
import torch

from bench.core.correlation import pearson
from tests import nets
from tests.harness import explain

CONTROLS = ["constant", "random", "blurred_random", "edges", "centre"]


def map_of(name, images, **more):
    return explain(name, torch.nn.Flatten(), images, [0] * len(images), **more).maps


@pytest.mark.parametrize("name", CONTROLS)
def test_ignores_the_model_and_the_target(name):
    images = nets.images()
    first, second = explain(name, nets.cnn(), images, [0, 1]), explain(name, nets.cnn(seed=1), images, [2, 2])
    assert torch.equal(first.maps, second.maps)


@pytest.mark.parametrize("name", CONTROLS)
def test_only_noise_follows_the_seed(name):
    images = nets.images(size=(5, 9), channels=1)
    assert torch.equal(map_of(name, images), map_of(name, images, seed=1)) == ("random" not in name)


def test_constant_is_one():
    assert torch.equal(map_of("constant", nets.images()), torch.ones(2, 16, 16))


@pytest.mark.parametrize(("name", "expected"), [("random", 0), ("blurred_random", np.exp(-1 / (4 * 3.2**2)))])
def test_correlation_between_neighbouring_pixels(name, expected):
    noise = map_of(name, nets.images(1, (64, 64)))[0].numpy()
    assert pearson(noise[1:], noise[:-1]) == pytest.approx(expected, abs=0.04)


def test_edges_of_a_step():
    images = torch.zeros(1, 3, 4, 6)
    images[..., 3:] = 0.5
    assert map_of("edges", images)[0].tolist() == [[0, 0, 2, 2, 0, 0]] * 4


def test_centre_is_a_symmetric_blob():
    blob = map_of("centre", nets.images(1, (5, 9)))[0]
    assert blob[2, 4] == 1
    assert float(blob[0, 4]) == pytest.approx(np.exp(-0.5 * (0.4 / 0.25) ** 2))
    torch.testing.assert_close(blob, blob.flip(0, 1))

import numpy as np
import pytest
import torch

from bench.core.removal import fill_for, host_outputs, segment_means

IMAGE = torch.tensor([[[0.0, 1], [0.5, 0.5]], [[1, 1], [0, 0.4]]])


def test_fills_keep_the_channels_apart():
    assert torch.equal(fill_for(IMAGE, "black"), torch.zeros(2, 2, 2))
    torch.testing.assert_close(
        fill_for(IMAGE, "mean"), torch.tensor([0.5, 0.6])[:, None, None].expand(2, 2, 2)
    )
    dot = torch.zeros(2, 40, 40)
    dot[0, 20, 20] = 1
    blurred = fill_for(dot, "blur")
    assert float(blurred[0, 20, 20]) == pytest.approx(1 / (2 * np.pi * 2**2), rel=1e-3)
    assert not blurred[1].any()


def test_each_segment_gets_its_own_mean():
    expected = torch.tensor([[[0.25, 0.75], [0.25, 0.75]], [[0.5, 0.7], [0.5, 0.7]]])
    torch.testing.assert_close(segment_means(IMAGE, torch.tensor([[1, 0], [1, 0]])), expected)


def test_confident_probabilities_stay_apart():
    first, second = host_outputs(torch.tensor([[20.0, 0], [21, 0]]), "probability")[:, 0]
    assert first < second < 1

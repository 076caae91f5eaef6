import numpy as np
import torch
from skimage.transform import resize

from bench.explainers.rise import rise
from tests.explainers.players import call, linear_net, noise, small_net


def test_equals_the_definition_with_whole_masks():
    net, image = small_net(), noise(3, 12, 17)
    rng = np.random.default_rng(0)
    cells = rng.random((40, 4, 4)) < 0.5
    tops, lefts = rng.integers(3, size=40), rng.integers(5, size=40)
    masks = np.stack(
        [
            resize(grid.astype(float), (15, 25), order=1, mode="edge")[top : top + 12, left : left + 17]
            for grid, top, left in zip(cells, tops, lefts, strict=True)
        ]
    )
    scores = net(image * torch.tensor(masks).float()[:, None]).softmax(1)[:, 2].numpy()
    expected = np.tensordot(scores, masks, 1) / masks.sum(0)
    np.testing.assert_allclose(call(rise, net, image, 2, samples=40, grid=4)[0], expected, atol=1e-5)


def test_peaks_at_the_only_pixel_that_the_model_reads():
    weights = torch.zeros(2, 1, 21, 28)
    weights[0, 0, 5, 20] = 4
    peak = int(call(rise, linear_net(weights), torch.ones(1, 21, 28), 0, samples=400).argmax())
    assert abs(peak // 28 - 5) <= 1 and abs(peak % 28 - 20) <= 1


def test_a_model_that_ignores_the_image_gets_a_constant_map():
    maps = call(rise, linear_net(torch.zeros(2, 1, 8, 8)), noise(1, 8, 8), 0, samples=30)
    assert torch.equal(maps, torch.full((1, 8, 8), 0.5))


def test_a_pixel_that_no_mask_shows_is_finite():
    assert call(rise, small_net(), noise(3, 16, 16), 0, samples=1, keep=0.1).isfinite().all()

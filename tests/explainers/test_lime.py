import numpy as np
import pytest
import torch
from lime.lime_image import LimeImageExplainer

from bench.core.segments import superpixels
from bench.explainers.lime import lime
from tests.explainers.players import call, linear_net, noise, small_net, tiles, weights_of


class SameDraws(np.random.RandomState):
    """Gives the `lime` package the draws of a `Generator`."""

    def __init__(self, seed):
        super().__init__()
        self.generator = np.random.default_rng(seed)

    def randint(self, low, high, size):
        return self.generator.integers(low, high, size)


def from_package(net, image, segments, label, samples, seed, **options):
    def probabilities(batch):
        return net(torch.tensor(batch).permute(0, 3, 1, 2)).softmax(1).numpy()

    result = LimeImageExplainer(random_state=SameDraws(seed)).explain_instance(
        image.permute(1, 2, 0).numpy(),
        probabilities,
        labels=[label],
        top_labels=None,
        num_samples=samples,
        segmentation_fn=lambda _: segments.numpy(),
        random_seed=0,
        **options,
    )
    return [weight for _, weight in sorted(result.local_exp[label])], result.local_pred[0]


@pytest.mark.parametrize(("ours", "theirs"), [({}, {}), ({"fill": "black"}, {"hide_color": 0})])
@pytest.mark.parametrize("grid", [(1, 2), (3, 4)])
def test_weights_and_every_class_surrogate_equal_the_package(ours, theirs, grid):
    # The package's `local_pred` belongs to the label fitted last, so it is asked for one label at a time.
    net, image, segments = small_net(), noise(3, 12, 16), tiles(12, 16, *grid)
    for label in range(3):
        explanation = call(lime, net, image, label, segments, seed=5, samples=80, **ours)
        weights, at_image = from_package(net, image, segments, label, 80, 5, **theirs)
        assert np.abs(weights).max() > 1e-4
        np.testing.assert_allclose(weights_of(explanation), weights, atol=1e-6)
        assert float(explanation.surrogate[0, label]) == pytest.approx(at_image, abs=1e-6)


def test_tiny_weights_stay_non_zero_and_in_order():
    segments, truth = tiles(8, 8, 2, 2), torch.tensor([3e-4, 1e-4, 4e-4, 2e-4])
    net = linear_net(torch.stack([truth[segments], 0 * segments])[:, None])
    weights = weights_of(call(lime, net, torch.ones(1, 8, 8), 0, segments, fill="black", samples=200))
    assert (weights > 0).all()
    assert weights.argsort().tolist() == [1, 3, 0, 2]


def test_a_thin_stroke_gets_a_map_that_varies():
    image = torch.zeros(1, 28, 28)
    image[0, 4:24, 14] = 1
    segments = torch.as_tensor(superpixels(image.numpy()))
    assert np.ptp(weights_of(call(lime, small_net(1), image, 0, segments, samples=100))) > 1e-4


def test_flat_superpixels_can_still_be_hidden():
    segments = tiles(8, 8, 2, 2)
    image = (segments == 1).float()[None]
    net = linear_net(torch.stack([image, 0 * image]) / 16)
    weights = weights_of(call(lime, net, image, 0, segments, samples=200, output="logit"))
    np.testing.assert_allclose(weights, [0, 0.75, 0, 0], atol=0.04)


def test_a_confident_model_still_gets_a_map():
    segments, image = tiles(8, 8, 2, 2), torch.ones(1, 8, 8)
    evidence = torch.tensor([0.0, 2, 0, 0])[segments][None] / 16
    net = linear_net(torch.stack([evidence, 0 * evidence]))
    net[1].bias = torch.nn.Parameter(torch.tensor([20.0, 0]))
    weights = weights_of(call(lime, net, image, 0, segments, fill="black", samples=100))
    assert weights[1] > 10 * np.abs(weights[[0, 2, 3]]).max()


def test_a_model_that_ignores_the_image_gets_exactly_zero():
    net = linear_net(torch.zeros(3, 3, 8, 8))
    assert not call(lime, net, noise(3, 8, 8), 0, tiles(8, 8, 2, 2), samples=50).maps.any()

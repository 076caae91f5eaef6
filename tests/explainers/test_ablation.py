import numpy as np
import pytest
import torch
from captum.attr import FeatureAblation, ShapleyValueSampling

from bench.explainers.ablation import feature_ablation, shapley_sampling
from tests.explainers.players import call, noise, small_net, tiles


@pytest.mark.parametrize("grid", [(1, 1), (2, 3)])
def test_feature_ablation_equals_captum(grid):
    net, image, segments = small_net(), noise(3, 12, 16), tiles(12, 16, *grid)
    expected = FeatureAblation(net).attribute(image[None], target=2, feature_mask=segments[None, None])
    maps = call(feature_ablation, net, image, 2, segments).maps
    torch.testing.assert_close(maps, expected[:, 0], atol=1e-5, rtol=0)


@pytest.mark.parametrize("grid", [(1, 1), (2, 3)])
def test_shapley_sampling_equals_captum_for_the_same_orders(grid):
    net, image, segments = small_net(), noise(3, 12, 16), tiles(12, 16, *grid)
    rng, library = np.random.default_rng(3), ShapleyValueSampling(net)
    library.permutation_generator = lambda players, count: (rng.permutation(players) for _ in range(count))
    expected = library.attribute(image[None], target=2, feature_mask=segments[None, None], n_samples=4)
    explanation = call(shapley_sampling, net, image, 2, segments, seed=3, permutations=4)
    torch.testing.assert_close(explanation.maps, expected[:, 0], atol=1e-5, rtol=0)
    assert float(explanation.additive().sum()) == pytest.approx(float(explanation.total), abs=1e-4)

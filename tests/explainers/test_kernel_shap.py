import numpy as np
import pytest
import shap
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench.explainers.kernel_shap import coalitions, fit, kernel_shap
from tests.explainers.players import call, linear_net, noise, small_net, tiles, weights_of


def from_shap(net, image, segments, samples):
    def logits(keep):
        shown = torch.tensor(keep, dtype=torch.bool)[:, None, segments]
        return net(torch.where(shown, image, image.mean((1, 2), keepdim=True))).double().numpy()

    players = int(segments.max()) + 1
    np.random.seed(0)
    library = shap.KernelExplainer(logits, np.zeros((1, players)))
    return library, library.shap_values(np.ones(players), nsamples=samples, l1_reg=False, silent=True)


@pytest.mark.parametrize("grid", [(1, 1), (1, 2), (1, 5), (2, 3)])
def test_equals_shap_where_every_coalition_is_covered(grid):
    net, image, segments = small_net(), noise(3, 12, 16), tiles(12, 16, *grid)
    explanation = call(kernel_shap, net, image, 1, segments)
    np.testing.assert_allclose(
        weights_of(explanation), from_shap(net, image, segments, 1000)[1][:, 1], atol=1e-5
    )


def test_fit_and_sampling_follow_shap_where_coalitions_are_drawn():
    library, expected = from_shap(small_net(), noise(3, 12, 16), tiles(12, 16, 3, 4), 900)
    theirs, their_kernel = library.maskMatrix, library.kernelWeights
    weights = fit(theirs, their_kernel, library.ey - library.fnull, library.fx - library.fnull)
    np.testing.assert_allclose(weights, expected, atol=1e-9)

    keep, kernel = coalitions(12, 900, np.random.default_rng(0))
    assert len(keep) == len(theirs)
    by_size = np.bincount(keep.sum(1), kernel / kernel.sum())
    their_by_size = np.bincount(theirs.sum(1).astype(int), their_kernel)
    listed = [1, 2, 10, 11]
    np.testing.assert_allclose(by_size[listed], their_by_size[listed])
    np.testing.assert_allclose(by_size, their_by_size, atol=0.02)


@given(st.integers(2, 70), st.integers(1, 400), st.integers(0, 9))
def test_coalitions_are_distinct_proper_and_within_the_budget(players, samples, seed):
    keep, kernel = coalitions(players, samples, np.random.default_rng(seed))
    assert 0 < len(keep) == len(np.unique(keep, axis=0)) <= samples
    assert keep.any(1).all() and not keep.all(1).any()
    assert kernel.sum() == pytest.approx(sum(1 / (size * (players - size)) for size in range(1, players)))


def test_a_linear_model_gets_its_exact_contributions_on_more_than_ten_segments():
    weights, image, segments = noise(2, 3, 12, 16, seed=1) - 0.5, noise(3, 12, 16), tiles(12, 16, 4, 6)
    explanation = call(kernel_shap, linear_net(weights), image, 1, segments, samples=150, fill="black")
    exact = np.bincount(segments.ravel(), (weights[1] * image).sum(0).ravel())
    np.testing.assert_allclose(weights_of(explanation), exact, atol=1e-4)


@pytest.mark.parametrize("samples", [1, 5, 60])
def test_adds_up_however_few_the_samples(samples):
    net, image = small_net(), noise(3, 12, 16)
    explanation = call(kernel_shap, net, image, 2, tiles(12, 16, 3, 4), samples=samples, fill="black")
    gain = float(net(image[None])[0, 2] - net(0 * image[None])[0, 2])
    assert float(explanation.additive().sum()) == pytest.approx(gain, abs=1e-4)
    assert float(explanation.total) == pytest.approx(gain, abs=1e-4)

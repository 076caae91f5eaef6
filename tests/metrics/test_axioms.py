import pytest
import torch

import bench
from bench.core import Explanation
from bench.core.prepare import prepare
from bench.metrics.layers import shifted
from tests import nets
from tests.harness import explain, score
from tests.metrics.scoring import SIZE, exact, gradient, linear, normal, outcome, quantus, value

WEIGHTS, IMAGES = normal(2, 3, *SIZE), nets.images(1, SIZE)
NET, EXACT = linear(WEIGHTS), (WEIGHTS[:1] * IMAGES).sum(1)


def completeness_of(maps, net=NET):
    return score("completeness", net, IMAGES, [0], maps, explainer=exact)[0]


@pytest.mark.parametrize(("factor", "error"), [(1, 0), (1 + 1e-6, 0), (0.75, 0.25), (0, 1), (-1, 2)])
def test_completeness_is_a_relative_error_and_forgives_rounding(factor, error):
    assert completeness_of(factor * EXACT).value == pytest.approx(error, abs=1e-5)


def test_integrated_gradients_are_complete_though_quantus_says_not():
    net, images = nets.cnn(channels=1), nets.images(1, channels=1)
    entry = {"use": "integrated_gradients", "steps": 400}
    maps = explain(entry, net, images, [0]).maps
    assert not quantus("Completeness", net, images, maps, normalise=False, perturb_baseline=0.0)[0]
    assert value("completeness", net, images, entry) < 0.01


def test_completeness_uses_the_explainers_total_and_counts_a_superpixel_once():
    segments = (torch.arange(96) < 10).long().view(1, *SIZE)
    painted = Explanation(torch.tensor([1.0, 2])[segments], segments, total=torch.tensor([4.0]))
    assert completeness_of(painted).value == pytest.approx(0.25)


def test_completeness_needs_a_promise_and_a_total():
    assert outcome("completeness", NET, IMAGES, gradient).status == "not_applicable"
    assert completeness_of(EXACT, linear(0 * WEIGHTS)).status == "undefined"


def test_non_sensitivity_is_quantus_count_over_the_pixels():
    weights = (normal(2, 1, *SIZE) > 0).float()
    net, images, maps = linear(weights), 0.5 + IMAGES[:, :1] / 2, (normal(1, *SIZE, seed=5) > 0).float()
    [count] = quantus("NonSensitivity", net, images, maps, perturb_baseline=0.0, eps=0.01)
    assert count == (weights[0] != maps).sum()
    assert value("non_sensitivity", net, images, maps, grid=12, fill="black") == count / 96


def test_input_invariance_of_a_linear_model():
    """Its gradient cannot see the shift. Input times gradient changes by the shift times the weights."""
    assert value("input_invariance", NET, IMAGES, gradient) == 0
    expected = 0.25 * WEIGHTS[0].sum(0).norm() / EXACT.norm()
    assert value("input_invariance", NET, IMAGES, exact, shift=0.25) == pytest.approx(
        float(expected), rel=1e-4
    )


@pytest.mark.parametrize("normalize", [None, ([0.5, 0.4, 0.3], [0.2, 0.3, 0.4])])
@pytest.mark.parametrize("kind", nets.NETS)
def test_the_shifted_model_undoes_the_shift_in_its_passes_and_its_graph(kind, normalize):
    images = nets.images()
    model = prepare(nets.NETS[kind](), images, normalize=normalize)
    expected, copy = model(images), shifted(model, 0.3)
    for logits in (copy(images + 0.3), (copy.graph() or copy)(images + 0.3), model(images)):
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)


def test_stored_maps_cannot_be_explained_again():
    @bench.explainer(stored=True)
    def stored(model, images, targets):
        return EXACT

    assert outcome("input_invariance", NET, IMAGES, stored).status == "not_applicable"

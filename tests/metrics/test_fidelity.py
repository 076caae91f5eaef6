import numpy as np
import pytest
import torch

from bench.core import Explanation
from bench.core.passes import Passes
from bench.core.prepare import prepare
from bench.metrics.fidelity import fidelity_heldout
from tests import nets
from tests.explainers.players import linear_net, noise, tiles
from tests.harness import score

IMAGES = nets.images(1)
WEIGHTS = noise(2, 3, 16, 16, seed=1) - 0.5
LINEAR = linear_net(WEIGHTS)


@pytest.mark.parametrize(("surrogate", "expected"), [([0.4, 0.6], 100), ([0.6, 0.4], 0)])
@pytest.mark.parametrize("target", [0, 1])
def test_the_surrogate_must_match_the_prediction_whatever_the_target(surrogate, expected, target):
    net = linear_net(torch.stack([torch.zeros(3, 16, 16), torch.ones(3, 16, 16)]))
    explanation = Explanation(IMAGES, surrogate=torch.tensor([surrogate]))
    [result] = score("fidelity", net, IMAGES, [target], explanation)
    assert (result.value, result.status) == (expected, "ok")


def test_no_surrogate_is_by_definition_and_a_control_is_not_applicable():
    [plain], [control] = (score("fidelity", LINEAR, IMAGES, [0], given) for given in (IMAGES, "centre"))
    assert (plain.value, plain.status) == (100, "by_definition")
    assert (control.value, control.status) == (None, "not_applicable")


def test_a_fit_that_is_forced_through_the_prediction_is_not_a_measurement():
    """One sample tells Kernel SHAP nothing, and its weights still add up to the model's output."""
    [result] = score("fidelity", LINEAR, IMAGES, [0], {"use": "kernel_shap", "samples": 1})
    assert (result.value, result.status) == (100, "by_definition")


@pytest.mark.parametrize("surrogate", [[1.0], [np.nan, 0]])
def test_a_faulty_surrogate_is_an_error(surrogate):
    with pytest.raises(ValueError, match="each of the 2 classes"):
        score("fidelity", LINEAR, IMAGES, [0], Explanation(IMAGES, surrogate=torch.tensor([surrogate])))


def heldout(maps, net=LINEAR, images=IMAGES, **options):
    return score({"use": "fidelity_heldout", "samples": 40, **options}, net, images, [1], maps)[0]


@pytest.mark.parametrize("fill", ["black", "mean"])
def test_exact_attribution_scores_one_and_beats_noise(fill):
    exact = WEIGHTS[1] * (IMAGES - (fill == "mean") * IMAGES.mean((2, 3), keepdim=True))
    assert heldout(exact, fill=fill).value == pytest.approx(1, abs=1e-5)
    assert heldout(-exact, fill=fill).value == pytest.approx(-1, abs=1e-5)
    assert abs(heldout("random", fill=fill).value) < 0.6


def test_the_default_averages_both_fills_in_any_units():
    maps = WEIGHTS[1] * IMAGES
    black, mean = (heldout(maps, fill=fill).value for fill in ("black", "mean"))
    assert black - mean > 0.1
    assert heldout(maps).value == pytest.approx((black + mean) / 2)
    assert heldout(maps * 100).value == pytest.approx((black + mean) / 2)


def test_a_superpixel_counts_once():
    segments = tiles(16, 16, 4, 1).clamp(max=1)
    net = linear_net(torch.tensor([2 / 64, 1 / 192])[segments].expand(2, 1, 16, 16))
    painted, ones = torch.tensor([2.0, 1])[segments][None], torch.ones(1, 1, 16, 16)
    assert heldout(Explanation(painted, segments[None]), net, ones, fill="black").value == pytest.approx(1)
    assert heldout(painted, net, ones, fill="black").value < 0.95


def test_no_variation_is_undefined():
    assert heldout(0 * IMAGES).status == "undefined"
    assert heldout(IMAGES, linear_net(0 * WEIGHTS)).status == "undefined"


def test_its_passes_serve_every_explainer():
    model, store = prepare(LINEAR, IMAGES), {}

    def passes_for(maps, samples):
        before = model.passes
        fidelity_heldout(
            *(model, IMAGES, torch.tensor([0]), maps),
            explanation=Explanation(maps),
            rng=np.random.default_rng(0),
            passes=Passes(model),
            shared=lambda key, compute: store[key] if key in store else store.setdefault(key, compute()),
            samples=samples,
        )
        return model.passes - before

    assert [passes_for(IMAGES[:, 0], 10), passes_for(IMAGES[:, 1], 10), passes_for(IMAGES[:, 1], 12)] == [
        20,
        0,
        24,
    ]

import numpy as np
import pytest
import torch
from torch import nn

from bench.suite.entries import entry_of
from tests import nets
from tests.harness import _set_up
from tests.metrics.scoring import SIZE, exact, linear, normal, outcome, quantus, value

NET, IMAGES = nets.cnn(size=SIZE), nets.images(1, SIZE)
NEARBY = [
    *("max_sensitivity", "avg_sensitivity", "local_lipschitz", "relative_input_stability"),
    *("relative_output_stability", "relative_representation_stability"),
]


def recording(seen):
    def explainer(model, images, targets):
        seen.append(images.clone())
        # Nowhere near 0, where a relative change is all rounding.
        return exact(model, images, targets) + 3

    return explainer


@pytest.mark.parametrize("name", NEARBY)
def test_it_equals_quantus_on_the_same_noisy_images(name):
    seen = []
    found = value(name, NET, IMAGES, recording(seen))
    noisy = iter(seen[1:])
    settings = {"nr_samples": 5, "perturb_func": lambda arr, **_: next(noisy).flatten(1).numpy()}
    if name == "relative_representation_stability":
        settings["layer_names"] = ["8"]
    maps = recording([])(NET, IMAGES, torch.tensor([0]))
    kind = entry_of(name, "metric").declaration.quantus
    [expected] = quantus(kind, NET, IMAGES, maps, explainer=recording([]), **settings)
    assert found == pytest.approx(expected, rel=1e-3)


def test_all_six_share_five_noisy_images_within_the_radius_and_their_maps():
    seen = []
    explainer = entry_of(recording(seen), "explainer")
    caller, subjects = _set_up(NET, IMAGES, [0])
    explanation = caller.explain(explainer, subjects)
    for name in NEARBY:
        caller.score(entry_of(name, "metric"), explainer, subjects, [explanation])
    noisy = torch.cat(seen[1:])
    assert len(noisy) == 5
    assert [float((noisy - IMAGES).min()), float((noisy - IMAGES).max())] == pytest.approx(
        [-0.02, 0.02], abs=1e-3
    )
    assert 0 <= noisy.min() < noisy.max() <= 1


def test_draws_come_from_the_seed_and_not_from_numpys_global_generator():
    found = []
    for outside, seed in ((1, 0), (2, 0), (1, 1)):
        np.random.seed(outside)
        found.append(value("max_sensitivity", NET, IMAGES, exact, seed=seed))
    assert found[0] == found[1] != found[2]


def test_continuity_by_hand():
    """Sliding right changes the image by √(1 + 1/4 + 1/4). Sliding left changes it by √(1/4 + 1/4), and
    rescales the map from (1, 1/2, 0, 0) to (1, 0, 0, 0). The maps' changes are 2 and 1/2."""
    images = torch.tensor([1, 0.5, 0, 0]).view(1, 1, 1, 4)
    found = value(
        "continuity", linear(normal(2, 1, 1, 4)), images, lambda m, x, t: -x, fill="black", reach=0.25
    )
    assert found == pytest.approx(2 / 1.5**0.5)


def test_a_flat_image_does_not_change_as_it_slides():
    assert outcome("continuity", NET, torch.ones(1, 3, *SIZE), exact).status == "undefined"


class Brittle(nn.Module):
    """Predicts class 0 for `IMAGES` alone."""

    def forward(self, images):
        distance = (images - IMAGES).abs().sum((1, 2, 3))
        return torch.stack([0.1 - distance, distance], 1)


@pytest.mark.parametrize("name", NEARBY[3:])
def test_relative_stability_is_undefined_if_every_copy_changes_the_prediction(name):
    result = outcome(name, Brittle(), IMAGES, "edges")
    assert (result.status, "changes the prediction" in result.detail) == ("undefined", True)


def test_representation_stability_needs_a_layer():
    result = outcome(NEARBY[-1], Brittle(), IMAGES, "edges", radius=1e-5)
    assert (result.status, result.detail) == ("not_applicable", "the model has no layer with weights")


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_representation_stability_cannot_see_into_torchscript():
    result = outcome(NEARBY[-1], torch.jit.script(NET), IMAGES, "edges")
    assert (result.status, "TorchScript" in result.detail) == ("not_applicable", True)

"""Each metric prefers, in its declared direction, a right explanation to a wrong one."""

import numpy as np
import pytest
import torch

import bench
from bench import catalogue
from bench.core import Explanation
from bench.suite.entries import entry_of
from tests import nets
from tests.harness import score
from tests.metrics.scoring import exact, gradient, linear, members, normal

METRICS = {name: builtin.declaration for name, builtin in catalogue.builtins("metric").items()}
SIZE = (20, 20)
IMAGES = 0.5 + nets.images(1, SIZE) / 2
MASK = torch.zeros(1, *SIZE, dtype=torch.bool)
MASK[:, 4:12, 2:12] = True
HAIR, RIM = torch.zeros(2, 1, *SIZE, dtype=torch.bool)
HAIR[:, 8], RIM[:, :, -1] = True, True
# Class 0 rests on the mask, and the rest of the top half counts against it. The bottom is ignored.
WEIGHTS = torch.zeros(3, 3, *SIZE)
WEIGHTS[0, :, :12] = -0.01 * nets.images(1, SIZE, seed=1)[0, :, :12]
WEIGHTS[0] += MASK * 0.05 * nets.images(1, SIZE, channels=1, seed=2)[0]
WEIGHTS[1:] = 0.01 * normal(2, 3, *SIZE)
NET = linear(WEIGHTS)


@bench.explainer(complete=True)
def noise(model, images, targets):
    return torch.randn(len(images), *SIZE)


def fixed(model, images, targets):
    """Sparse, and blind to the model, the image and the target."""
    return normal(1, *SIZE) ** 3


def peaked(model, images, targets):
    """Follows the model, and is simple for the trained one."""
    return gradient(model, images, targets) * (gradient(model, images, targets) > 0)


def truth(model, images, targets):
    return MASK.float()


def outside(model, images, targets):
    return (~MASK).float()


def beside_the_hair(model, images, targets):
    return (MASK & ~HAIR).float()


def bright(model, images, targets):
    return (images > 0.4).float()


def dark(model, images, targets):
    return (images < 0.6).float()


def mimicking(model, images, targets):
    return Explanation(images, surrogate=model(images))


def contradicting(model, images, targets):
    return Explanation(images, surrogate=-model(images))


BLACK = {"fill": "black"}
REMOVAL = "deletion insertion monotonicity irof region_perturbation selectivity infidelity non_sensitivity"
CORRELATION = "faithfulness_correlation sensitivity_n faithfulness_estimate"
ROBUSTNESS = (
    "max_sensitivity avg_sensitivity local_lipschitz continuity relative_input_stability "
    "relative_output_stability relative_representation_stability"
)
LOCALISATION = (
    "pointing_game relevance_mass relevance_rank top_k_intersection attribution_localisation localisation_auc"
)
CASES = {
    **dict.fromkeys(f"{REMOVAL} {CORRELATION} fidelity_heldout".split(), (exact, noise, BLACK)),
    **dict.fromkeys(["stability", "stability_rank"], (exact, noise, {})),
    **dict.fromkeys(["hair_beside_lesion", "dark_rim", "healthy_skin"], (truth, outside, {})),
    "hair_over_lesion": (beside_the_hair, truth, {}),
    "fidelity": (mimicking, contradicting, {}),
    **dict.fromkeys(["monotonicity_correlation", "completeness"], (exact, noise, {})),
    **dict.fromkeys(ROBUSTNESS.split(), (gradient, noise, {})),
    **dict.fromkeys(LOCALISATION.split(), (truth, outside, {})),
    **dict.fromkeys(["sparseness", "complexity", "effective_complexity"], (truth, noise, {})),
    **dict.fromkeys(
        ["model_randomisation", "smooth_model_randomisation", "random_logit"], (exact, fixed, {})
    ),
    "efficient_model_randomisation": (peaked, fixed, {}),
    "input_invariance": (gradient, exact, {}),
    "focus": (bright, dark, {}),
}


def assert_better(name, good, bad):
    assert (good - bad) * (1 if METRICS[name].higher_is_better else -1) > 0.01 * max(abs(good), abs(bad))


@pytest.mark.parametrize("name", CASES)
def test_a_right_map_beats_a_wrong_one(name):
    right, wrong, options = CASES[name]
    background = torch.cat([IMAGES, IMAGES / 4]), torch.tensor([0, 1])
    more = {"masks": MASK, "regions": {"hair": HAIR, "rim": RIM}, "background": background}
    good, bad = (
        score({"use": name, **options}, NET, IMAGES, [0], given, **more)[0].value for given in (right, wrong)
    )
    assert_better(name, good, bad)


def test_road_prefers_the_bright_spot_that_the_model_reads():
    images, net = MASK.float().expand(1, 3, *SIZE), linear(torch.stack([WEIGHTS[0], 0 * WEIGHTS[0]]))
    good, bad = (score("road", net, images, [0], given)[0].value for given in (exact, outside))
    assert_better("road", good, bad)


@pytest.mark.parametrize("name", ["consistency", "sufficiency"])
def test_maps_that_follow_the_prediction_beat_maps_that_do_not(name):
    left, right = np.zeros((2, 6, 6))
    left[0, 0] = right[5, 5] = 1
    entry = entry_of(name, "metric")
    good, bad = (
        np.mean(
            [s.value for s in entry.load()(members([left, left, right, right], predicted), **entry.options)]
        )
        for predicted in ("aabb", "abab")
    )
    assert (good, bad) == (1, 0)
    assert_better(name, good, bad)


@pytest.mark.parametrize("name", ["lipschitz", "lipschitz_raw"])
def test_maps_that_follow_the_image_beat_noise(name):
    images = (IMAGES + 0.01 * nets.images(6, SIZE)).numpy()
    good, bad = (
        [s.value for s in entry_of(name, "metric").load()(members(maps, "a" * 6, images=images))]
        for maps in (images[:, 0], nets.images(6, SIZE, seed=1)[:, 0])
    )
    assert_better(name, max(good), min(bad))


def test_no_metric_is_left_out():
    assert set(METRICS) == {*CASES, "road", "consistency", "sufficiency", "lipschitz", "lipschitz_raw"}

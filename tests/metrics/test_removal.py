"""The metrics that remove pixels. Quantus removes whole pixels only of a one-channel image."""

import numpy as np
import pytest
import torch
from captum.metrics import infidelity as captum_infidelity
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench.core import Explanation, Undefined
from bench.core.patches import patches
from bench.core.prepare import prepare
from bench.metrics.infidelity import infidelity
from bench.metrics.region_removal import irof
from bench.metrics.road import impute
from bench.metrics.subsets import faithfulness_correlation
from bench.suite.entries import entry_of
from tests import nets
from tests.harness import _set_up, score
from tests.metrics.scoring import SIZE, direct, exact, linear, normal, outcome, quantus, recorder, value
from tests.quantus_oracle import library

GREY_NET, GREY, MAPS = nets.cnn(size=SIZE, channels=1), nets.images(1, SIZE, channels=1), normal(1, *SIZE)
WEIGHTS, COLOUR = normal(2, 3, *SIZE, seed=3), nets.images(1, SIZE)
LINEAR, ONE = linear(WEIGHTS), torch.tensor([0])
EXACT = (WEIGHTS[:1] * COLOUR).sum(1)
BLACK = {"fill": "black", "output": "logit"}


def grey_quantus(name, maps=MAPS, **settings):
    return quantus(name, GREY_NET, GREY, maps, perturb_baseline=0.0, **settings)[0]


@pytest.mark.parametrize("output", ["logit", "probability"])
def test_deletion_draws_the_curve_of_pixel_flipping(output):
    result = outcome("deletion", GREY_NET, GREY, MAPS, steps=12, fill="black", output=output)
    expected = grey_quantus("PixelFlipping", features_in_step=8, softmax=output == "probability")
    assert result.curve[1:] == pytest.approx(expected, abs=1e-5)
    assert result.value == pytest.approx(np.trapezoid(result.curve, dx=1 / 12))


@pytest.mark.parametrize("order", ["signed", "absolute"])
def test_deletion_and_insertion_of_a_linear_model_are_running_sums(order):
    flat = EXACT.flatten()
    running = np.r_[0, flat[(flat.abs() if order == "absolute" else flat).argsort(descending=True)].cumsum(0)]
    deleted, inserted = (
        outcome(name, LINEAR, COLOUR, EXACT, steps=96, order=order, **BLACK)
        for name in ("deletion", "insertion")
    )
    assert inserted.curve == pytest.approx(running, abs=1e-4)
    assert deleted.curve == pytest.approx(running[-1] - running, abs=1e-4)


@pytest.mark.parametrize("steps", [1, 7, 200])
@pytest.mark.parametrize("name", ["deletion", "insertion", "road"])
def test_any_number_of_steps_runs_from_end_to_end(name, steps):
    fill = {} if name == "road" else {"fill": "mean"}
    curve = outcome(name, LINEAR, COLOUR, EXACT, steps=steps, output="logit", **fill).curve
    ends = [float(EXACT.sum()), float((WEIGHTS[0] * COLOUR[0].mean((1, 2), keepdim=True)).sum())]
    assert len(curve) == steps + 1
    assert [curve[0], curve[-1]] == pytest.approx(ends[:: -1 if name == "insertion" else 1], abs=1e-4)


FILLED = [
    *("deletion", "insertion", "monotonicity", "irof", "region_perturbation", "selectivity", "infidelity"),
    *("faithfulness_correlation", "sensitivity_n", "faithfulness_estimate", "non_sensitivity"),
]


@pytest.mark.parametrize("name", FILLED)
def test_a_removed_pixel_is_0_in_every_channel(name):
    model, seen = recorder()
    outcome(name, model, torch.ones(1, 3, 4, 4), normal(1, 4, 4), fill="black")
    seen = torch.stack(seen)
    assert set(seen.sum(1).unique().tolist()) == {0, 3}
    assert any(0 < image.sum() < 48 for image in seen)


def test_ties_are_removed_in_a_seeded_order_and_not_by_position():
    top_heavy = torch.zeros(2, 3, *SIZE)
    top_heavy[0, :, :4] = 1 / 144
    ones = torch.ones(1, 3, *SIZE)
    found = [value("deletion", linear(top_heavy), ones, ones, seed=seed, **BLACK) for seed in (0, 0, 1)]
    assert found[0] == found[1] != found[2]
    assert found == pytest.approx([0.5] * 3, abs=0.1)


def test_monotonicity_by_hand():
    """The restored pixels add −1, 2, −3 and 4. The one that the map counts against is never restored."""
    weights = torch.tensor([[4.0, -3, 2, -1, 50], [0] * 5]).view(2, 1, 1, 5)
    maps = torch.tensor([[[4.0, 3, 2, 1, -9]]])
    result = outcome("monotonicity", linear(weights), torch.ones(1, 1, 1, 5), maps, **BLACK)
    assert (result.value, result.curve) == (0.5, [0, -1, 1, -2, 2])
    assert outcome("monotonicity", LINEAR, COLOUR, -MAPS.abs()).status == "undefined"


def test_monotonicity_fails_a_wrong_map_that_quantus_passes():
    net, wrong = linear(-torch.ones(2, 1, *SIZE)), MAPS.abs()
    assert quantus("Monotonicity", net, GREY, wrong, features_in_step=8) == [True]
    assert value("monotonicity", net, GREY, wrong, **BLACK) == 0


SQUARE_NET, SQUARE, SQUARE_MAPS = nets.cnn(channels=1), nets.images(1, channels=1), normal(1, 16, 16)


def test_selectivity_and_region_perturbation_draw_quantus_curves():
    arguments, same = (SQUARE_NET, SQUARE, SQUARE_MAPS), {"patch_size": 4, "perturb_baseline": 0.0}
    curve = outcome("selectivity", *arguments, grid=4, **BLACK).curve
    assert curve[1:] == pytest.approx(quantus("Selectivity", *arguments, **same)[0], abs=1e-5)
    [drops] = quantus("RegionPerturbation", *arguments, regions_evaluation=5, **same)
    found = value("region_perturbation", *arguments, grid=4, steps=5, **BLACK)
    assert found == pytest.approx(drops.sum() / 6, abs=1e-5)


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 12))
def test_patches_tile_any_image_nearly_evenly(height, width, grid):
    areas = np.bincount(patches((height, width), grid).ravel())
    down, across = min(grid, height), min(grid, width)
    assert len(areas) == down * across
    assert areas.min() >= (height // down) * (width // across)
    assert areas.max() <= -(-height // down) * -(-width // across)


def test_irof_equals_quantus_on_the_same_segments(monkeypatch):
    segments, curves = patches(SIZE, 3), []
    monkeypatch.setattr(library().helpers.utils, "get_superpixel_segments", lambda **_: segments)
    monkeypatch.setattr(library().helpers.utils, "calculate_auc", lambda c, **_: curves.append(c[0]) or 0)
    grey_quantus("IROF", softmax=True, return_aggregate=False)
    result = direct(irof, GREY_NET, GREY, MAPS, segments=torch.tensor(segments)[None], fill="black")
    assert result.value == pytest.approx(1 - np.trapezoid([1, *curves[0]], dx=1 / 9), abs=1e-5)


def test_irof_scores_a_colour_image_on_which_quantus_raises():
    images, net = nets.images(1), linear(torch.ones(2, 3, 16, 16))
    with pytest.raises(AssertionError, match="same as the mask"):
        quantus("IROF", net, images, SQUARE_MAPS)
    curve = outcome("irof", net, images, SQUARE_MAPS, **BLACK).curve
    assert [curve[0], curve[-1]] == pytest.approx([float(images.sum()), 0])
    assert max(np.diff(curve)) < 0


@pytest.mark.parametrize("first", [0, 1])
def test_irof_removes_one_more_segment_at_each_step_however_they_are_numbered(first):
    model, _ = recorder()
    quadrants, ones = torch.tensor(patches((4, 4), 2))[None], torch.ones(1, 3, 4, 4)
    result = direct(irof, model, ones, quadrants + 1.0, segments=quadrants + first, **BLACK)
    assert (result.value, result.curve) == (0.5, [48, 36, 24, 12, 0])
    with pytest.raises(Undefined, match="one superpixel"):
        direct(irof, model, ones, quadrants + 1.0, segments=0 * quadrants + first)


@pytest.mark.parametrize("name", ["irof", "max_sensitivity", "relevance_mass"])
def test_every_copy_uses_its_own_images_segments_and_mask(name):
    @bench.explainer(needs=("segments", "masks"))
    def painted(model, images, targets, *, segments, masks):
        return (segments + 5.0 * masks) * images[:, 0]

    images, net = nets.images(2), nets.cnn()
    masks = images[:, 0] > 0.5
    entry = {"use": name, "samples": 3} if name == "max_sensitivity" else name
    together = score(entry, net, images, [0, 0], painted, masks=masks)
    alone = [score(entry, net, images[[at]], [0], painted, masks=masks[[at]])[0] for at in (0, 1)]
    assert together == alone
    assert alone[0].value != alone[1].value


@given(st.integers(0, 99), st.sampled_from([1, 3]), st.sampled_from([(1, 5), (7, 4), SIZE]))
def test_imputation_equals_quantus(seed, channels, size):
    rng = np.random.default_rng(seed)
    image, removed = rng.random((channels, *size)), rng.random(size) < rng.random()
    removed.flat[:2] = True, False
    expected = library().functions.perturb_func.noisy_linear_imputation(
        image, np.flatnonzero(removed), noise=0
    )
    np.testing.assert_allclose(impute(image, removed), expected, atol=1e-9)


def test_road_scores_a_colour_image_on_which_quantus_raises():
    with pytest.raises(IndexError):
        quantus("ROAD", LINEAR, COLOUR, MAPS, percentages=[50])
    ranking = MAPS.flatten().argsort(descending=True).numpy()
    fill = library().functions.perturb_func.noisy_linear_imputation
    expected = [
        (fill(COLOUR[0].numpy(), ranking[:n], noise=0) * WEIGHTS[0].numpy()).sum() for n in (24, 48, 72)
    ]
    plain, noisy = (
        outcome("road", LINEAR, COLOUR, MAPS, steps=4, noise=n, output="logit") for n in (0, 0.01)
    )
    assert plain.curve[1:4] == pytest.approx(expected, abs=1e-4)
    assert 0 < abs(noisy.value - plain.value) < 0.3


def test_faithfulness_correlation_equals_quantus_on_the_same_draws(monkeypatch):
    monkeypatch.setattr(np.random, "choice", np.random.default_rng(0).choice)
    expected = grey_quantus("FaithfulnessCorrelation", nr_runs=30, subset_size=24)
    found = direct(faithfulness_correlation, GREY_NET, GREY, MAPS, subsets=30, share=0.25, grid=12, **BLACK)
    assert found == pytest.approx(expected, abs=1e-5)


def test_faithfulness_estimate_equals_quantus():
    found = value("faithfulness_estimate", GREY_NET, GREY, MAPS, steps=12, **BLACK)
    assert found == pytest.approx(grey_quantus("FaithfulnessEstimate", features_in_step=8), abs=1e-5)


def test_monotonicity_correlation_equals_quantus_with_the_same_grey():
    settings = {"features_in_step": 8, "nr_samples": 1, "perturb_baseline": 0.5}
    [expected] = quantus("MonotonicityCorrelation", GREY_NET, GREY, MAPS, **settings)
    assert value("monotonicity_correlation", GREY_NET, GREY, MAPS, steps=12, samples=1) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("name", "best", "worst"),
    [
        ("faithfulness_correlation", 1, -1),
        ("sensitivity_n", 1, -1),
        ("faithfulness_estimate", 1, -1),
        ("infidelity", 0, 1),
    ],
)
def test_an_exact_map_is_perfect_by_pixel_or_by_superpixel_and_its_negation_is_worst(name, best, worst):
    assert value(name, LINEAR, COLOUR, EXACT, **BLACK) == pytest.approx(best, abs=1e-5)
    assert value(name, LINEAR, COLOUR, -EXACT, **BLACK) == pytest.approx(worst, abs=1e-5)

    # Segments of 12, 24 and 60 pixels, in which each pixel is worth 5, 2 and 1.
    segments = torch.tensor([0, 1, 1, 2, 2, 2, 2, 2])[None, :, None].expand(1, *SIZE)
    worth = torch.tensor([5.0, 2, 1])[segments]
    painted = Explanation(torch.tensor([60.0, 48, 60])[segments], segments)
    net, ones = linear(torch.stack([worth, 0 * worth])), torch.ones(1, 1, *SIZE)
    assert value(name, net, ones, painted, **BLACK) == pytest.approx(best, abs=1e-5)


def test_infidelity_is_captums_normalised_one_over_the_mean_squared_drop():
    maps = exact(GREY_NET, GREY, ONE)
    found = direct(infidelity, GREY_NET, GREY, maps, samples=20, side=0.25, **BLACK)
    boxes = torch.zeros(20, 1, *SIZE)
    for box, (top, left) in zip(boxes, np.random.default_rng(0).integers(0, (7, 10), (20, 2)), strict=True):
        box[:, top : top + 2, left : left + 3] = 1
    same = {"n_perturb_samples": 20, "target": 0, "normalize": True}
    expected = captum_infidelity(GREY_NET, lambda x: (boxes, x * (1 - boxes)), GREY, maps[:, None], **same)
    drops = (GREY_NET(GREY) - GREY_NET(GREY * (1 - boxes)))[:, 0].detach()
    assert found == pytest.approx(float(expected / drops.square().mean()), rel=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "faithfulness_correlation",
        "sensitivity_n",
        "faithfulness_estimate",
        "monotonicity_correlation",
        "infidelity",
    ],
)
def test_a_model_that_ignores_the_image_is_undefined(name):
    result = outcome(name, linear(0 * WEIGHTS), COLOUR, MAPS)
    assert (result.status, "output is the same" in result.detail) == ("undefined", True)


@pytest.mark.parametrize(
    ("name", "first", "again"),
    [
        ("faithfulness_correlation", 101, 0),
        ("sensitivity_n", 201, 0),
        ("infidelity", 101, 0),
        ("non_sensitivity", 81, 0),
        ("deletion", 51, 49),
    ],
)
def test_passes_that_do_not_depend_on_the_map_run_once_for_all_explainers(name, first, again):
    model = prepare(LINEAR, COLOUR)
    caller, subjects = _set_up(model, COLOUR, [0])
    counts = []
    for maps in (MAPS, EXACT):
        model.passes = 0
        caller.score(entry_of(name, "metric"), entry_of(exact, "explainer"), subjects, [Explanation(maps)])
        counts.append(model.passes)
    assert counts == [first, again]

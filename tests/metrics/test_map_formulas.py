"""The metrics that are a formula of a map and a mask: complexity, localisation and Focus."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench.core import Explanation
from bench.core.prepare import prepare
from bench.metrics.complexity import complexity, sparseness
from bench.metrics.localisation import top_k_intersection
from bench.metrics.reading import places
from tests import nets
from tests.metrics.scoring import SIZE, normal, outcome, quantus, value

NET, IMAGES, MAPS = nets.cnn(size=SIZE), nets.images(1, SIZE), normal(1, *SIZE)
MASK = MAPS + normal(1, *SIZE, seed=1) > 0.5
PREPARED = prepare(NET, IMAGES)


@pytest.mark.parametrize(
    ("name", "maps", "options"),
    [
        ("Sparseness", MAPS, {}),
        ("Complexity", MAPS, {}),
        ("EffectiveComplexity", MAPS**9, {}),
        ("PointingGame", MAPS, {}),
        ("PointingGame", -MAPS, {}),
        ("RelevanceMassAccuracy", MAPS.abs(), {}),
        ("RelevanceRankAccuracy", MAPS, {}),
        ("TopKIntersection", MAPS, {"k": 20}),
        ("AttributionLocalisation", MAPS, {}),
        ("AUC", MAPS, {}),
    ],
)
def test_it_equals_quantus_called_in_full(name, maps, options):
    [expected] = quantus(name, NET, IMAGES, maps, masks=MASK, **options)
    found = value(f"quantus:{name}", NET, IMAGES, maps, masks=MASK, **options)
    assert found == pytest.approx(float(expected), rel=1e-5)


@given(st.integers(0, 2**16), st.sampled_from([1, 3, 9]), st.floats(-1.5, 1.5))
def test_they_equal_quantus_on_maps_and_masks_of_every_spread(seed, power, threshold):
    maps, mask = normal(1, *SIZE, seed=seed).abs() ** power, normal(1, *SIZE, seed=seed + 1) > threshold
    mask[0, 0, :2] = torch.tensor([True, False])
    for name in ("Complexity", "RelevanceMassAccuracy", "RelevanceRankAccuracy", "AUC"):
        [expected] = quantus(name, NET, IMAGES, maps, masks=mask)
        assert value(f"quantus:{name}", PREPARED, IMAGES, maps, masks=mask) == pytest.approx(
            expected, abs=1e-5
        )


@given(st.integers(0, 2**16), st.integers(1, 96))
def test_the_highest_pixels_of_a_map_with_ties_are_those_of_a_full_sort(seed, k):
    maps = normal(1, *SIZE, seed=seed).round()
    highest = places(maps[0], np.random.default_rng(seed)) < k
    found = top_k_intersection(NET, IMAGES, None, maps, masks=MASK, rng=np.random.default_rng(seed), k=k)
    assert found == [int((highest & MASK).sum()) / k]


@given(st.integers(1, 96), st.sampled_from([1e-30, -1.0, 1e30]))
def test_k_equal_pixels_have_a_closed_form_in_any_units(count, height):
    maps = (torch.arange(96) < count).view(1, *SIZE) * height
    assert sparseness(NET, IMAGES, None, maps) == pytest.approx([1 - count / 96], abs=1e-6)
    assert complexity(NET, IMAGES, None, maps) == pytest.approx([math.log(count)], abs=1e-6)


@pytest.mark.parametrize("height", [1.0, -2.0])
def test_constant_and_negative_maps_are_scored_though_quantus_rejects_them(height):
    maps = torch.full((1, *SIZE), height)
    with pytest.raises(AssertionError):
        quantus("Sparseness", NET, IMAGES, maps)
    assert value("sparseness", NET, IMAGES, maps) == pytest.approx(0)
    assert value("localisation_auc", NET, IMAGES, maps, masks=MASK) == 0.5
    assert value("attribution_localisation", NET, IMAGES, maps, masks=MASK) == pytest.approx(
        MASK.float().mean()
    )
    assert outcome("pointing_game", NET, IMAGES, maps, masks=MASK).status == "undefined"


def test_relevance_mass_counts_the_positive_part():
    assert value("relevance_mass", NET, IMAGES, torch.where(MASK, 3.0, -2.0), masks=MASK) == 1
    assert "no positive" in outcome("relevance_mass", NET, IMAGES, -MAPS.abs(), masks=MASK).detail


@pytest.mark.parametrize("name", ["relevance_mass", "attribution_localisation"])
def test_a_superpixel_counts_once(name):
    painted = Explanation(torch.where(MASK, 3.0, 1.0), segments=MASK.long())
    assert value(name, NET, IMAGES, painted, masks=MASK) == pytest.approx(3 / 4)


@pytest.mark.parametrize("name", ["pointing_game", "relevance_rank", "top_k_intersection"])
def test_position_does_not_decide_a_tie(name):
    maps, first_half = torch.ones(1, *SIZE), (torch.arange(96) < 48).view(1, *SIZE)
    maps[0, -1, -1] = 0
    found = [value(name, NET, IMAGES, maps, masks=first_half, seed=seed) for seed in range(16)]
    assert sum(found) / 16 == pytest.approx(0.5, abs=0.3)
    assert value(name, NET, IMAGES, maps, masks=first_half) == found[0]


def test_a_missing_or_full_mask_and_too_large_a_k_have_reasons():
    assert outcome("pointing_game", NET, IMAGES, MAPS).status == "not_applicable"
    assert "whole image" in outcome("localisation_auc", NET, IMAGES, MAPS, masks=MASK | True).detail
    assert "96 pixels" in outcome("top_k_intersection", NET, IMAGES, MAPS, masks=MASK, k=97).detail


WHITE = torch.ones(1, 3, *SIZE)
BACKGROUND = torch.cat([WHITE, 0 * WHITE]), torch.tensor([0, 1])


@pytest.mark.parametrize("corner", [(0, -1), (-1, 0)])
def test_focus_is_1_with_all_attribution_in_one_target_quadrant(corner):
    mosaics = []

    def one_quadrant(model, images, targets):
        """Marks the corner if it is the target's, and counts the other class's quadrants against."""
        mosaics.append(images)
        maps = images[:, 0] - 1
        maps[:, *corner] = images[:, 0, *corner]
        return maps

    assert value("focus", NET, WHITE, one_quadrant, background=BACKGROUND, mosaics=8) == 1
    assert {mosaic.shape for mosaic in mosaics} == {WHITE.shape}
    assert {float(mosaic.mean()) for mosaic in mosaics[1:]} == {0.5}


def test_focus_equals_quantus_on_the_same_mosaic():
    mosaics = []

    def fixed(model, images, targets):
        mosaics.append(images)
        return MAPS

    found = value("focus", NET, WHITE, fixed, background=BACKGROUND, mosaics=1)
    quadrants = mosaics[-1][0, 0, [0, 0, -1, -1], [0, -1, 0, -1]]
    [expected] = quantus("Focus", NET, mosaics[-1], MAPS, call={"custom_batch": [tuple(quadrants.tolist())]})
    assert found == pytest.approx(expected, rel=1e-5)


def test_focus_needs_another_class():
    result = outcome("focus", NET, IMAGES, "edges", background=(IMAGES, torch.tensor([0])))
    assert (result.status, "another class" in result.detail) == ("not_applicable", True)

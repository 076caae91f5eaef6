import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from bench.core import Explanation
from bench.data.synthetic import synthetic
from tests.harness import score

METRICS = ["hair_over_lesion", "hair_beside_lesion", "dark_rim", "healthy_skin"]
# r is rim, l lesion, H hair over the lesion, h hair beside it, and . skin.
PLAN = np.array([list("r..r"), list(".ll."), list("hHHh"), list("r..r")])
MAP = torch.tensor([[[1.0, 0, 0, -1], [0, 4, 4, 2], [1, 8, -4, 5], [0, 1, 1, 0]]])


def region(letters):
    return np.isin(PLAN, list(letters))[None]


def audit(metric, maps, images=None, device="cpu", **masks):
    if images is None:
        images = torch.full((1, 3, 4, 4), 0.5)
        masks = {"mask": region("lH"), "hair": region("hH"), "rim": region("r"), **masks}
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return score(metric, model, images.to(device), [0], maps, regions=masks)[0]


def drawn(*artefacts):
    pixels, masks = synthetic(size=(96, 128), seed=0, artefacts=artefacts).images[0].make()
    return torch.tensor(pixels).permute(2, 0, 1)[None] / 255, masks


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_values_by_hand(device):
    # The magnitudes add up to 32 on 16 pixels.
    expected = [(12 / 32) / (2 / 16), (6 / 32) / (2 / 16), (2 / 32) / (4 / 16), (4 / 32) / (6 / 16)]
    assert [audit(metric, MAP, device=device).value for metric in METRICS] == pytest.approx(expected)


@given(st.sampled_from(METRICS), st.sampled_from([-1, 1e-30, 100, 1e37]))
def test_an_even_map_scores_one_and_units_do_not_matter(metric, factor):
    assert audit(metric, torch.full((1, 4, 4), float(factor))).value == pytest.approx(1)
    assert audit(metric, MAP * factor).value == pytest.approx(audit(metric, MAP).value)


def test_a_superpixels_weight_counts_once():
    segments = torch.from_numpy(region("r")).long()
    # The rim is one of two segments of equal weight, and a quarter of the image.
    assert audit("dark_rim", Explanation(torch.ones(1, 4, 4), segments)).value == pytest.approx(2)


@pytest.mark.parametrize(
    ("metric", "masks", "detail"),
    [
        ("hair_over_lesion", {"hair": region("")}, "the hair mask is empty"),
        ("hair_over_lesion", {"hair": region("h")}, "the image has no hair over the lesion"),
        ("hair_beside_lesion", {"hair": region("H")}, "the image has no hair beside the lesion"),
        ("hair_beside_lesion", {"mask": region("")}, "the lesion mask is empty"),
        ("dark_rim", {"rim": region("")}, "the dark rim mask is empty"),
        ("healthy_skin", {"mask": region("lH.")}, "the image has no bare skin outside the lesion"),
    ],
)
def test_an_image_without_the_region_is_not_applicable(metric, masks, detail):
    result = audit(metric, MAP, **masks)
    assert (result.status, result.value, result.detail) == ("not_applicable", None, detail)


@pytest.mark.parametrize("metric", METRICS)
def test_an_all_zero_map_is_undefined(metric):
    assert audit(metric, MAP * 0).status == "undefined"


def test_with_no_masks_a_clean_image_has_only_skin():
    images, _ = drawn()
    details = [audit(metric, images[:, 0], images).detail for metric in METRICS]
    assert details == ["found no hair", "found no hair", "found no dark rim", ""]


@pytest.mark.parametrize("detected", [True, False])
def test_each_metric_rises_for_a_map_on_its_own_region_only(detected):
    images, masks = drawn("hair", "rim")
    hair, lesion, rim = masks["hair"], masks["mask"], masks["rim"]
    given_masks = {} if detected else {name: mask[None] for name, mask in masks.items()}
    for own, part in enumerate([hair & lesion, hair & ~lesion, rim, ~(hair | lesion | rim)]):
        maps = torch.from_numpy(part)[None].float()
        values = [audit(metric, maps, images, **given_masks).value for metric in METRICS]
        assert values[own] > 1
        assert values.pop(own) > 3 * max(values)

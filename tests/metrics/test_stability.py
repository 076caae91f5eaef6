from itertools import cycle

import pytest
import torch

from tests import nets
from tests.harness import score


def scored(metric, first, second):
    """The score of an explainer that gives these two maps in turn."""
    maps = cycle(torch.tensor([first, second], dtype=torch.float32).view(2, 1, 2, 2))

    def alternating(model, images, targets):
        return next(maps)

    return score(metric, torch.nn.Flatten(), nets.images(1, (2, 2)), [0], explainer=alternating)[0]


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize(("change", "expected"), [(0, 100), (0.9e-3, 100), (1.1e-3, 0)])
def test_the_same_allows_a_share_of_the_largest_magnitude(scale, change, expected):
    first, second = [-100 * scale, 0, scale, 0], [-100 * scale, change * scale, scale, 0]
    assert scored("stability", first, second).value == expected


def test_only_two_zero_maps_are_undefined():
    assert scored("stability", [0] * 4, [0] * 4).status == "undefined"
    assert scored("stability", [0] * 4, [0, 0, 0, 1]).value == 0
    assert scored("stability", [3] * 4, [3] * 4).value == 100


def test_rank_by_hand():
    assert scored("stability_rank", [1, 2, 3, 4], [-5, 70, 8, 900]).value == pytest.approx(
        1 - 6 * 2 / (4 * 15)
    )
    assert scored("stability_rank", [3] * 4, [3] * 4).status == "undefined"


def test_the_two_runs_have_different_seeds():
    def of(metric, explainer):
        return score(metric, nets.cnn(), nets.images(1), [0], explainer=explainer)[0].value

    lime = {"use": "lime", "samples": 200}
    assert [of("stability", explainer) for explainer in ("edges", lime, "random")] == [100, 0, 0]
    assert 1 == of("stability_rank", "edges") > of("stability_rank", lime) > of("stability_rank", "random")

"""What all the perturbation explainers must do."""

import pytest
import torch

from bench.core.ambient import standard_torch
from bench.suite.entries import entry_of
from tests import nets
from tests.explainers.players import call, linear_net, noise, tiles
from tests.harness import explain

DRAWING = [
    {"use": "lime", "samples": 30},
    {"use": "kernel_shap", "samples": 30},
    {"use": "shapley_sampling", "permutations": 2},
    {"use": "rise", "samples": 30},
]
ALL = [*DRAWING, {"use": "shap_partition", "samples": 30}, {"use": "occlusion"}, {"use": "feature_ablation"}]


def name(entry):
    return entry["use"]


@pytest.mark.parametrize("entry", ALL, ids=name)
def test_an_image_keeps_its_map_whatever_came_before_and_only_draws_follow_the_seed(entry):
    net, images = nets.cnn(), nets.images()
    maps = explain(entry, net, images[[0, 1, 0]], [1, 1, 1]).maps
    assert torch.equal(maps[0], maps[2])
    assert maps[0].std() > 0
    assert torch.equal(explain(entry, net, images[:1], [1], seed=1).maps[0], maps[0]) == (
        entry not in DRAWING
    )


@pytest.mark.parametrize(
    ("use", "options", "leak"),
    [
        ("kernel_shap", {}, 1e-5),
        ("shapley_sampling", {}, 1e-5),
        ("feature_ablation", {}, 1e-5),
        ("shap_partition", {}, 1e-5),
        ("occlusion", {"window": 1}, 1e-5),
        # The ridge penalty shrinks the true weight, and the others make up a little of it.
        ("lime", {"samples": 300}, 0.02),
    ],
)
def test_a_class_that_reads_one_row_is_explained_by_that_row(use, options, leak):
    net = linear_net(torch.eye(3)[:, None, :, None].expand(3, 3, 3, 4))
    function = entry_of(use, "explainer").load()
    for seed, target in enumerate((2, 0, 1)):
        image = noise(3, 3, 4, seed=seed)
        result = call(
            function, net, image, target, tiles(3, 4, 3, 1), fill="black", output="logit", **options
        )
        rows = getattr(result, "maps", result)[0].abs().amax(1)
        assert (rows > leak * rows.max()).tolist() == [row == target for row in range(3)]


@pytest.mark.cuda
@pytest.mark.parametrize("entry", ALL, ids=name)
def test_cuda_gives_the_map_of_the_cpu(entry):
    images = nets.images(1)
    expected = explain(entry, nets.cnn(), images, [1]).maps
    with standard_torch():
        maps = explain(entry, nets.cnn(), images.cuda(), [1]).maps
    torch.testing.assert_close(maps.cpu(), expected, atol=0.02 * float(expected.abs().max()), rtol=0)

import numpy as np
import pytest
import torch
from captum import attr
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from bench.core.needs import Background
from bench.core.noise import gaussian
from bench.core.prepare import prepare
from bench.explainers.gradients import smoothgrad, vargrad
from bench.explainers.shap_gradient import shap_gradient
from tests import nets
from tests.harness import explain

X, TARGETS = nets.images(), torch.tensor([2, 0])


def in_threes(net):
    model = prepare(net, X)
    model.batch_size = 3
    return model


@pytest.mark.parametrize("net", nets.NETS)
@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("saliency", attr.Saliency),
        ("input_x_gradient", attr.InputXGradient),
        ("integrated_gradients", attr.IntegratedGradients),
    ],
)
def test_equals_captum(name, library, net):
    expected = library(nets.NETS[net]()).attribute(X.clone().requires_grad_(), target=TARGETS)
    assert_close(
        explain(name, in_threes(nets.NETS[net]()), X, TARGETS).maps, expected.sum(1).float().detach()
    )


def test_integrated_gradients_of_a_probability_equal_captums_and_add_up():
    ours = explain({"use": "integrated_gradients", "output": "probability"}, nets.vit(), X, TARGETS)
    expected = attr.IntegratedGradients(nn.Sequential(nets.vit(), nn.Softmax(1))).attribute(X, target=TARGETS)
    assert_close(ours.maps, expected.sum(1).float().detach())
    assert_close(ours.maps.sum((1, 2)), ours.total, atol=1e-3, rtol=0)


@given(st.integers(0, 99), st.integers(1, 7))
def test_integrated_gradients_of_a_linear_model_are_weight_times_pixel(seed, steps):
    net = nets.seeded(lambda: nn.Sequential(nn.Flatten(), nn.Linear(768, 3)), seed)
    maps = explain({"use": "integrated_gradients", "steps": steps}, net, X, TARGETS).maps
    assert_close(maps, (net[1].weight[TARGETS].view_as(X) * X).sum(1).detach())


@pytest.mark.parametrize(("method", "reduce"), [(smoothgrad, torch.mean), (vargrad, torch.var)])
def test_noisy_methods_sum_up_the_saliency_of_noisy_copies(method, reduce):
    noise = gaussian(8, (3, 16, 16), np.random.default_rng(0))
    copies = attr.Saliency(nets.cnn()).attribute((X[:1] + 0.2 * noise).requires_grad_(), target=2)
    maps = method(
        in_threes(nets.cnn()), X[:1], TARGETS[:1], rng=np.random.default_rng(0), samples=8, noise=0.2
    )
    assert_close(maps[0], reduce(copies, 0) * (7 / 8 if method is vargrad else 1), atol=1e-6, rtol=1e-4)


def test_shap_gradient_equals_shap_for_the_same_draws():
    import shap

    background = Background(nets.images(5, seed=1), torch.zeros(5))
    rng = np.random.default_rng
    ours = shap_gradient(
        in_threes(nets.cnn()), X[:1], TARGETS[:1], rng=rng(3), background=background, samples=20
    )
    library = shap.GradientExplainer(nets.cnn(), background.images)
    expected = library.shap_values(X[:1], nsamples=20, rseed=int(rng(3).integers(2**32)))[..., 2]
    assert_close(ours, torch.from_numpy(expected).float())


@pytest.mark.parametrize("name", ["smoothgrad", "vargrad", "shap_gradient"])
def test_a_map_depends_on_the_seed_and_not_on_what_came_before(name):
    model, entry = prepare(nets.cnn(), X), {"use": name, "samples": 5}
    maps = explain(entry, model, X[[0, 1, 0]], [2, 0, 2]).maps
    assert torch.equal(maps[0], maps[2])
    assert not torch.equal(maps[0], explain(entry, model, X[[0, 1, 0]], [2, 0, 2], seed=1).maps[0])


@pytest.mark.parametrize(
    "forward",
    [
        lambda net, x: net((x - 0.5) / 0.2),
        lambda net, x: net(x * x),
        lambda net, x: net(1 / (x + 1)),
        lambda net, x: net(x) + x.mean((2, 3)),
        lambda net, x: net(x if x.sum() >= 0 else -x),
    ],
)
def test_integrated_gradients_skip_only_what_is_affine(forward):
    net = nets.Around(forward, nets.cnn())
    expected = attr.IntegratedGradients(net).attribute(X, target=TARGETS, n_steps=9).sum(1).float().detach()
    model = prepare(net, X)
    assert_close(explain({"use": "integrated_gradients", "steps": 9}, model, X, TARGETS).maps, expected)
    assert model.passes == 2 * (9 + 2)

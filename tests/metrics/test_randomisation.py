import gc
import weakref

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from bench.core.prepare import prepare
from bench.metrics.layers import with_weights
from tests import nets
from tests.harness import explain
from tests.metrics.scoring import exact, gradient, linear, normal, outcome, quantus, recorder, value
from tests.quantus_oracle import library

NET, IMAGES, TARGET = nets.cnn(), nets.images(1), torch.tensor([0])
MAPS = exact(NET, IMAGES, TARGET)
WEIGHTS = ["model_randomisation", "smooth_model_randomisation", "efficient_model_randomisation"]


def recorded(name, net=NET, images=IMAGES, **options):
    """The score, and the model, image, target and map of each explanation after the scored one."""
    calls = []

    def explainer(model, images, targets):
        calls.append((model, images, targets, exact(model, images, targets)))
        return calls[-1][-1]

    return outcome(name, net, images, explainer, **options), calls[1:]


def replay(monkeypatch, models):
    """Makes Quantus use these as its randomised models."""
    wrapper = library().helpers.model.pytorch_model.PyTorchModel
    monkeypatch.setattr(wrapper, "get_random_layer_generator", lambda *_, **__: enumerate(models))
    monkeypatch.setattr(wrapper, "random_layer_generator_length", len(models))


def test_model_randomisation_is_the_mean_of_quantus_layers(monkeypatch):
    result, calls = recorded("model_randomisation")
    replay(monkeypatch, [model for model, *_ in calls])
    layers = quantus("MPRT", NET, IMAGES, MAPS, explainer=exact)
    assert result.curve == pytest.approx([scores[0] for scores in layers.values()], abs=1e-4)
    assert result.value == pytest.approx(np.mean(result.curve[1:]))


def test_efficient_model_randomisation_equals_quantus(monkeypatch):
    result, [(model, *_)] = recorded("efficient_model_randomisation")
    replay(monkeypatch, [model])
    [expected] = quantus("EfficientMPRT", NET, IMAGES, MAPS, explainer=exact, softmax=True)
    assert result.value == pytest.approx(expected, abs=1e-3)


def test_smooth_model_randomisation_compares_mean_maps_over_the_same_noisy_copies():
    result, calls = recorded("smooth_model_randomisation", stages=2, samples=3)
    copies = [torch.cat([IMAGES, calls[0][1], calls[1][1]]), *torch.cat([c[1] for c in calls[2:]]).split(3)]
    assert all(torch.equal(others, copies[0]) for others in copies)
    assert float((copies[0][1:] - IMAGES).std()) == pytest.approx(0.1, abs=0.015)
    before, *after = torch.cat([MAPS, *(c[3] for c in calls)]).view(3, 3, -1).mean(1).abs()
    assert result.curve[1:] == pytest.approx([spearmanr(before, maps)[0] for maps in after], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["9", "79", "379", "0379"]),
        ({"stages": 2}, ["79", "0379"]),
        ({"stages": 3, "start": "input"}, ["0", "03", "0379"]),
    ],
)
def test_layers_become_random_in_a_cascade(options, expected):
    _, calls = recorded("model_randomisation", **options)
    changed = [
        "".join(at for at in "0379" if not torch.equal(model.layer(at).weight, NET[int(at)].weight))
        for model, *_ in calls
    ]
    assert changed == expected


def test_the_random_model_depends_on_the_seed_and_image_and_not_on_the_metric():
    def weights(name, **more):
        return recorded(name, **more)[1][-1][0].layer("7").weight

    first = weights(WEIGHTS[0])
    assert all(torch.equal(weights(name), first) for name in WEIGHTS)
    assert not torch.equal(weights(WEIGHTS[0], seed=1), first)
    assert not torch.equal(weights(WEIGHTS[0], images=1 - IMAGES), first)
    assert float(first.std() / NET[7].weight.detach().std()) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("kind", nets.NETS)
def test_it_works_on_each_kind_of_model_and_leaves_it_unchanged(kind):
    model = prepare(nets.NETS[kind](), IMAGES)
    before = model(IMAGES)
    assert value("model_randomisation", model, IMAGES, gradient) < 0.9
    assert torch.equal(model(IMAGES), before)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", WEIGHTS)
def test_a_scripted_model_is_randomised_as_its_source_is(name):
    model = prepare(torch.jit.script(NET), IMAGES)
    assert value(name, model, IMAGES, gradient) == pytest.approx(value(name, NET, IMAGES, gradient), abs=1e-3)
    torch.testing.assert_close(model(IMAGES), NET(IMAGES).detach())


@pytest.mark.parametrize("explainer", ["integrated_gradients", "rise", "grad_cam", "deeplift", "lrp"])
@pytest.mark.parametrize("traceable", [True, False])
def test_a_stand_in_frees_its_weights_without_a_collection(explainer, traceable):
    net = nets.Around(lambda net, x: net(x if traceable or x.sum() > 0 else -x), NET)
    model = with_weights(prepare(net, IMAGES), {})
    weights = [weakref.ref(weight) for weight in model.parameters()]
    gc.disable()
    try:
        explain(explainer, model, IMAGES, TARGET)
        del model
        assert not any(weight() is not None for weight in weights)
    finally:
        gc.enable()


@pytest.mark.parametrize(("name", "blind"), [*zip(WEIGHTS, (1, 1, 0), strict=True), ("random_logit", 1)])
@pytest.mark.parametrize("control", ["edges", "centre"])
def test_a_control_gets_the_score_of_no_change(name, blind, control):
    assert value(name, NET, IMAGES, control) == pytest.approx(blind)


@pytest.mark.parametrize("name", WEIGHTS)
def test_a_model_with_no_weights_is_not_applicable(name):
    assert outcome(name, recorder()[0], nets.images(1, (4, 4)), "edges").status == "not_applicable"


def test_random_logit_equals_quantus_with_a_rank_correlation():
    net, spearman = nets.cnn(classes=2), library().functions.similarity_func.correlation_spearman
    maps = exact(net, IMAGES, TARGET)
    [expected] = quantus(
        "RandomLogit", net, IMAGES, maps, explainer=exact, num_classes=2, similarity_func=spearman
    )
    assert value("random_logit", net, IMAGES, exact) == pytest.approx(expected, abs=1e-4)


def test_random_logit_draws_every_class_but_the_target():
    assert {int(recorded("random_logit", seed=seed)[1][0][2]) for seed in range(8)} == {1, 2}


def test_opposite_maps_are_unlike_though_quantus_finds_them_similar():
    net = linear(1 + normal(1, 3, 16, 16))
    model, flat = prepare(net, IMAGES), torch.ones(1, 3, 16, 16)
    [similarity] = quantus(
        "RandomLogit", model, flat, exact(model, flat, TARGET), explainer=exact, num_classes=2
    )
    assert similarity > 0.8
    assert value("random_logit", net, flat, exact) == pytest.approx(-1)


def test_a_map_that_goes_flat_counts_as_unrelated():
    def for_class_0(model, images, targets):
        return images * (targets == 0)

    assert value("random_logit", NET, IMAGES, for_class_0) == 0

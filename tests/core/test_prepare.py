import copy
from collections import namedtuple
from types import SimpleNamespace

import cloudpickle
import pytest
import torch
from captum.attr import DeepLift
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from bench.core import BadInput
from bench.core.logits import AsLogits
from bench.core.pooling import SeparateWindows
from bench.core.prepare import prepare
from tests import nets
from tests.nets import Around

X = nets.images()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:captum", "ignore:Setting forward")


def untraceable(net, x):
    return net(x).softmax(1) if x.sum() >= 0 else None


ENDINGS = {
    "bare": lambda: nets.cnn(),
    "softmax module": lambda: nn.Sequential(nets.cnn(), nn.Softmax(1)),
    "log-softmax module": lambda: nn.Sequential(nets.cnn(), nn.LogSoftmax(1)),
    "functional softmax": lambda: Around(lambda net, x: F.softmax(net(x), dim=1), nets.cnn()),
    "reshaped softmax": lambda: Around(lambda net, x: net(x)[..., None].softmax(1).squeeze(), nets.cnn()),
    "untraceable softmax": lambda: Around(untraceable, nets.cnn()),
    "tuple": lambda: Around(lambda net, x: (net(x), x.sigmoid()), nets.cnn()),
    "named tuple": lambda: Around(lambda net, x: namedtuple("Out", "x logits")(x, net(x)), nets.cnn()),
    "dict": lambda: Around(lambda net, x: {"features": x, "logits": net(x)}, nets.cnn()),
    "object": lambda: Around(lambda net, x: SimpleNamespace(loss=None, logits=net(x)), nets.cnn()),
    "view": lambda: Around(lambda net, x: net[7:](net[:6](x).view(x.size(0), -1)), nets.cnn()),
    "float64": lambda: nets.cnn().double(),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_logits_are_read_however_the_model_ends(ending):
    model, expected = prepare(ENDINGS[ending](), X), nets.cnn()(X).detach()
    assert_close(model(X), expected)
    assert_close(model(X[:1]), expected[:1])
    if ending == "untraceable softmax":
        assert model.graph() is None
    elif ending != "view":
        assert_close(model.graph()(X), expected)


@pytest.mark.parametrize("end", [nn.Identity(), nn.Softmax(1), Around(lambda z: F.softmax(z, 1))])
def test_a_softmax_is_never_applied_twice(end):
    linear = nn.Linear(768, 2)
    linear.weight.data.zero_()
    linear.bias.data = torch.tensor([4.0, 0.0])
    model = prepare(nn.Sequential(nn.Flatten(), linear, end), X)
    assert float(model(X).softmax(1)[0, 0]) == pytest.approx(0.982, abs=1e-3)


def test_an_average_of_softmaxes_keeps_its_probabilities():
    mean = Around(lambda a, b, x: (a(x).softmax(1) + b(x).softmax(1)) / 2, nets.cnn(), nets.cnn(seed=1))
    assert_close(prepare(mean, X)(X).softmax(1), mean(X).detach())


@pytest.mark.parametrize(
    "end", [lambda z: z, torch.sigmoid, lambda z: z.sigmoid().squeeze(1), lambda z: z.sigmoid().clone()]
)
def test_one_logit_becomes_two(end):
    z = nets.cnn(1)(X).detach()
    model = prepare(Around(lambda net, x: end(net(x)), nets.cnn(1)), X)
    assert_close(model(X), torch.cat([-z / 2, z / 2], 1))
    assert_close(model.graph()(X), model(X))


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_scripted_model_keeps_its_probabilities():
    net = torch.jit.script(nn.Sequential(nets.cnn(1), nn.Sigmoid()).eval())
    assert_close(prepare(net, X)(X).softmax(1)[:, 1:], net(X).detach())
    assert all(parameter.requires_grad for parameter in net.parameters())


def test_the_wrapper_normalises_reorders_and_trains_the_users_own_module():
    net = nets.resnet().train()
    wrapper = AsLogits(net, X, normalize=([0.5, 0.4, 0.3], [0.2] * 3), order=[2, 0, 1])
    assert net.bn1.training and net.bn1.num_batches_tracked == 0
    logits = wrapper.eval()(X)
    assert_close(logits, net((X - torch.tensor([0.5, 0.4, 0.3]).view(3, 1, 1)) / 0.2)[:, [2, 0, 1]])
    logits.sum().backward()
    assert net.conv1.weight.grad.any()


@pytest.mark.parametrize(
    ("net", "options", "cause"),
    [
        (nets.cnn(size=(8, 8)), {}, "cannot take images of 3 channels, 16 high"),
        (nets.cnn(), {"order": [0, 1]}, "3 outputs, but there are 2 classes"),
        (nn.Conv2d(3, 2, 1), {}, "not one row"),
        (Around(lambda x: "text"), {}, "no tensor"),
    ],
)
def test_a_model_that_does_not_fit_is_bad_input(net, options, cause):
    with pytest.raises(BadInput, match=cause):
        prepare(net, X, **options)


def test_the_users_model_ends_as_it_began():
    net = nn.Sequential(nets.resnet(), nn.Dropout()).train()
    net[0].fc.requires_grad_(False)
    state, generator = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    logits = prepare(net, X)(X)
    assert_close(logits, nets.resnet()(X).detach())
    assert_close(net.state_dict(), state, rtol=0, atol=0)
    assert all(part.training for part in net.modules()) and net[0].relu.inplace
    assert net[0].conv1.weight.requires_grad and not net[0].fc.weight.requires_grad
    assert torch.equal(generator, torch.get_rng_state())


def test_a_model_that_alters_its_input_or_keeps_activations_is_harmless():
    def forward(net, x):
        net.kept = net(x.sub_(0.5))
        return net.kept

    net, images = Around(forward, nets.cnn()), X.clone()
    expected = net(X.clone()).detach()
    model = prepare(net, images)
    assert_close(model(images.requires_grad_()), expected)
    assert_close(copy.deepcopy(model)(images), expected)
    assert torch.equal(images, X)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_weights_run_in_float32(dtype):
    net = nets.cnn().to(dtype)
    assert_close(prepare(net, X)(X), net.float()(X).detach())


def test_lower_precision_gives_float32_logits_close_by():
    model = prepare(nets.cnn(), X)
    exact, model.precision = model(X), "bf16"
    assert not torch.equal(model(X), exact)
    assert_close(model(X), exact, atol=0.05, rtol=0)


def test_a_hand_written_grad_cam_finds_its_layer_and_its_gradient():
    def read(model):
        seen = []
        with model.layer4.register_forward_hook(lambda module, _, out: seen.append(out) or out.retain_grad()):
            model(X)[:, 1].sum().backward()
        return seen[0].view(2, -1).detach(), seen[0].grad

    model = prepare(nets.resnet(), X)
    assert_close(read(model), read(nets.resnet()))
    assert model.layer("layer4") is model.layer4 is model.layer("").layer4


def test_a_gradient_comes_back_in_the_callers_layout():
    images, model = X.clone().requires_grad_(), prepare(nets.cnn(), X)
    assert model.channels_last
    assert torch.autograd.grad(model(images).sum(), images)[0].is_contiguous()


@pytest.mark.parametrize("form", nets.RELU_FORMS)
def test_captums_deeplift_is_right_however_a_relu_is_written(form):
    image = torch.ones(1, 3, 1, 1)
    model = prepare(nets.threshold_net(form), image)
    assert float(DeepLift(model).attribute(image, target=0).sum().detach()) == pytest.approx(2)


@pytest.mark.parametrize(
    "build",
    [
        nets.cnn,  # A ReLU that feeds a max pool.
        nets.resnet,  # Shared in-place ReLUs, and overlapping pooling windows.
        lambda: Around(lambda relu, net, x: net((y := x - 0.5) + relu(y)), nn.ReLU(), nets.cnn()),
        lambda: Around(untraceable, nets.resnet()),
    ],
)
def test_captums_deeplift_adds_up(build):
    model = prepare(build(), X)
    change = (model(X) - model(0 * X))[:, 1]
    assert_close(DeepLift(model).attribute(X, target=1).sum((1, 2, 3)), change, atol=1e-4, rtol=0)


@given(st.integers(2, 4), st.integers(1, 3), st.integers(0, 1), st.booleans(), st.integers(5, 9))
def test_separate_windows_pool_as_overlapping_ones_do(kernel, stride, padding, ceil_mode, side):
    pool, features = nn.MaxPool2d(kernel, stride, padding, ceil_mode=ceil_mode), nets.images(1, (side, 7)) - 1
    assert torch.equal(SeparateWindows(pool)(features), pool(features))


@pytest.mark.parametrize("name", nets.NETS)
def test_the_graph_is_the_whole_forward_and_changes_nothing_in_place(name):
    model = prepare(nets.NETS[name](), X, normalize=([0.5] * 3, [0.2] * 3), order=[1, 2, 0])
    graph = model.graph()
    graph(X)
    assert model.passes == 0
    assert_close(graph(X), model(X))
    called = [graph.get_submodule(node.target) for node in graph.graph.nodes if node.op == "call_module"]
    assert len(set(called)) == len(called)
    assert not any(getattr(module, "inplace", False) for module in called)


def test_statements_that_work_in_place_keep_their_effect():
    def forward(relu, net, x):
        y = x - 0.5
        relu(y)
        y.add_(x)
        return net(y)

    net = Around(forward, nn.ReLU(inplace=True), nets.cnn())
    model = prepare(net, X)
    assert_close(model(X), net(X).detach())
    assert_close(model.graph()(X), model(X))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: cloudpickle.loads(cloudpickle.dumps(model))])
def test_a_copy_is_independent_and_its_graph_has_its_weights(clone):
    model = prepare(nets.resnet(), X)
    before = model.graph()(X)
    other = clone(model)
    other.fc.bias += 1
    assert_close(other.graph()(X), before + 1)
    assert_close(model(X), before)
    assert_close(DeepLift(other).attribute(X, target=0), DeepLift(model).attribute(X, target=0))


def test_prepared_models_nest():
    ensemble = nets.ensemble(X)
    model = prepare(ensemble, X)
    assert_close(model(X), ensemble(X))
    assert_close(model.graph()(X), ensemble(X))
    assert model.differentiable and not prepare(nets.ensemble(X, "hard"), X).differentiable


def test_a_model_that_switches_gradients_off_is_not_differentiable():
    assert not prepare(Around(torch.no_grad()(lambda net, x: net(x)), nets.cnn()), X).differentiable


def test_large_activations_get_small_batches():
    def batch_size(size):
        net = nn.Sequential(nn.Conv2d(3, 32, 1), nn.AdaptiveAvgPool2d(1))
        return prepare(net, nets.images(1, size)).batch_size

    assert 2 <= batch_size((150, 200)) <= 5 < 100 < batch_size((16, 16))


def test_weights_that_outgrow_the_cache_get_larger_batches_while_memory_allows():
    def batch_size(depth):
        features = [nn.Conv2d(3, 32, 1), *(nn.Tanh() for _ in range(depth))]
        net = nn.Sequential(*features, nn.Flatten(), nn.Linear(32 * 150 * 200, 12))
        return prepare(net, nets.images(1, (150, 200))).batch_size

    assert batch_size(1) == 12
    assert batch_size(40) <= 5

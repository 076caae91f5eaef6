import pytest
import torch
from captum import attr
from torch import nn
from torch.testing import assert_close

from bench.core import NotApplicable
from bench.core.prepare import prepare
from tests import nets
from tests.harness import explain
from tests.nets import Around

X, TARGETS = nets.images(), torch.tensor([2, 0])
RULES = ["deeplift", "deeplift_shap", "lrp", "guided_backprop", "deconvolution"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def averaging_cnn(activation=nn.ReLU):
    """One that Captum gets right unaided."""
    net = nets.cnn()
    net[2], net[5], net[1] = nn.AvgPool2d(2), nn.AvgPool2d(2), activation()
    return net


@pytest.mark.parametrize(
    ("name", "library", "build"),
    [
        ("guided_backprop", attr.GuidedBackprop, nets.cnn),
        ("deconvolution", attr.Deconvolution, nets.cnn),
        ("deeplift", attr.DeepLift, averaging_cnn),
        ("deeplift", attr.DeepLift, lambda: averaging_cnn(nn.Tanh)),
        ("deeplift", attr.DeepLift, lambda: prepare(nets.cnn(), X)),
        ("deeplift", attr.DeepLift, lambda: prepare(nets.resnet(), X)),
        ("guided_backprop", attr.GuidedBackprop, lambda: prepare(nets.resnet(), X)),
    ],
)
def test_equals_captum(name, library, build):
    expected = library(build()).attribute(X, target=TARGETS).sum(1).detach()
    assert_close(explain(name, build(), X, TARGETS).maps, expected, atol=2e-5, rtol=1e-3)


def test_deeplift_shap_equals_captum():
    background = nets.images(4, seed=1)
    expected = attr.DeepLiftShap(averaging_cnn()).attribute(X, background, target=TARGETS).sum(1).detach()
    maps = explain("deeplift_shap", averaging_cnn(), X, TARGETS, background=(background, [0] * 4)).maps
    assert_close(maps, expected)


@pytest.mark.parametrize("name", ["deeplift", "captum:DeepLift"])
@pytest.mark.parametrize("form", nets.RELU_FORMS)
def test_deeplift_is_right_however_a_relu_is_written(name, form):
    maps = explain(name, nets.threshold_net(form), torch.ones(1, 3, 1, 1), [0]).maps
    assert float(maps.sum()) == pytest.approx(2)


@pytest.mark.parametrize("name", ["deeplift", "lrp", "captum:DeepLift", "captum:LRP"])
@pytest.mark.parametrize("build", [nets.cnn, nets.resnet])
def test_the_map_adds_up(name, build):
    net = build()
    logits = net(X) - (net(0 * X) if "lift" in name.lower() else 0)
    totals = explain(name, net, X, TARGETS).maps.sum((1, 2))
    assert_close(totals, logits[[0, 1], TARGETS].detach(), atol=1e-4, rtol=1e-3)


def test_deeplift_rescales_any_elementwise_activation():
    explanation = explain("deeplift", averaging_cnn(nn.GELU), X, TARGETS)
    assert_close(explanation.maps.sum((1, 2)), explanation.total, atol=1e-4, rtol=0)


def test_lrp_equals_zennit():
    from zennit.composites import EpsilonPlus

    net, images = nets.cnn(), (X - 0.5).requires_grad_()
    with EpsilonPlus(epsilon=1e-9, stabilizer=1e-9, zero_params="bias").context(net):
        logits = net(images)[[0, 1], TARGETS]
        (expected,) = torch.autograd.grad(logits, images, logits.detach())
    maps = explain("lrp", prepare(net, X, normalize=([0.5] * 3, [1.0] * 3)), X, TARGETS).maps
    assert_close(maps, expected.sum(1))


def test_lrp_treats_a_batch_norm_as_part_of_its_convolution():
    net, norm = nets.cnn(), nn.BatchNorm2d(8).eval()
    norm.weight.data = torch.tensor([2.0, -1.0] * 4)
    fused = nets.cnn()
    net[3], fused[3] = nn.Sequential(net[3], norm), nn.utils.fuse_conv_bn_eval(fused[3], norm)
    assert_close(explain("lrp", net, X, TARGETS).maps, explain("lrp", fused, X, TARGETS).maps)


@pytest.mark.parametrize("name", RULES)
def test_working_in_place_gives_the_map_of_the_out_of_place_twin(name):
    def in_place(relu, conv, head, x):
        y = relu(conv(x))
        z = conv(y)
        z += y
        return head(relu(z))

    def twin(first, second, conv, head, x):
        y = first(conv(x))
        return head(second(conv(y) + y))

    parts = nets.seeded(lambda: nn.Conv2d(3, 3, 3, padding=1)), nets.cnn()
    ours = explain(name, Around(in_place, nn.ReLU(inplace=True), *parts), X, TARGETS).maps
    assert_close(ours, explain(name, Around(twin, nn.ReLU(), nn.ReLU(), *parts), X, TARGETS).maps)


@pytest.mark.parametrize("name", [*RULES, "captum:DeepLift", "captum:GuidedBackprop", "captum:LRP"])
@pytest.mark.parametrize(
    ("operation", "named"),
    [
        (lambda x: x * x.mean(), "product of two tensors"),
        (lambda x: x / (x + 1), "division by a tensor"),
        (torch.exp, "exp"),
        (nn.InstanceNorm2d(3), "instance norm"),
    ],
)
def test_an_operation_without_a_rule_is_named(name, operation, named):
    with pytest.raises(NotApplicable, match=f"has no rule for: {named}$"):
        explain(name, Around(lambda net, x: net(operation(x)), nets.cnn()), X, TARGETS)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", [*RULES, "captum:DeepLift", "captum:GuidedBackprop"])
def test_rules_that_cannot_reach_into_torchscript_give_no_map(name):
    with pytest.raises(NotApplicable):
        explain(name, torch.jit.script(nets.cnn()), X, TARGETS)

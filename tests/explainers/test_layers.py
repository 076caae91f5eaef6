import numpy as np
import pytest
import torch
from captum import attr
from torch import nn
from torch.nn.functional import interpolate
from torch.testing import assert_close

from bench.core import BadInput, NotApplicable
from bench.core.prepare import prepare
from bench.explainers.layers import find_layers
from tests import nets
from tests.harness import explain, score

X, TARGETS = nets.images(), torch.tensor([2, 0])


def enlarged(maps, size=nets.SIZE):
    return interpolate(maps[:, None], size, mode="bilinear")[:, 0].detach()


def features_and_gradients():
    net = nets.cnn()
    features = net[:5](X)
    return features.detach(), torch.autograd.grad(net[5:](features)[[0, 1], TARGETS].sum(), features)[0]


def torchvision_vit():
    from torchvision.models import VisionTransformer

    net = nets.seeded(lambda: VisionTransformer(16, 4, 2, 2, 16, 32, num_classes=3))
    net.heads.head = nets.seeded(lambda: nn.Linear(16, 3))
    return net


def swin():
    from torchvision.models import SwinTransformer

    return nets.seeded(lambda: SwinTransformer([2, 2], 6, [1, 1], [1, 1], [2, 2], num_classes=3))


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (nets.cnn, "4"),
        (nets.resnet, "layer4"),
        (nets.vit, "blocks.1.norm1"),
        (lambda: nets.vit(global_pool="avg"), "blocks.1.norm2"),
        (torchvision_vit, "encoder.layers.encoder_layer_1.ln_1"),
        (swin, "norm"),
    ],
)
def test_the_default_layer(build, name):
    model = prepare(build(), X)
    assert [layer.module for layer in find_layers(model, None)] == [model.layer(name)]
    assert explain("grad_cam", model, X, TARGETS).maps.std((1, 2)).max() > 0


@pytest.mark.parametrize(("build", "name"), [(nets.cnn, "0"), (nets.resnet, "layer2")])
def test_grad_cam_equals_captum(build, name):
    net = build()
    cam = attr.LayerGradCam(net, net.get_submodule(name)).attribute(X, TARGETS, relu_attributions=True)
    assert_close(explain({"use": "grad_cam", "layer": name}, net, X, TARGETS).maps, enlarged(cam[:, 0]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_guided_grad_cam_equals_captum():
    net = nets.cnn()
    expected = attr.GuidedGradCam(net, net[4]).attribute(X, TARGETS, interpolate_mode="bilinear")
    assert_close(explain("guided_grad_cam", net, X, TARGETS).maps, expected.sum(1).detach())


def test_variants_follow_their_formulas():
    a, g = features_and_gradients()
    alpha = (g**2 / (2 * g**2 + a.sum((2, 3), keepdim=True) * g**3)).nan_to_num()
    weights = {"hires_cam": g, "layer_cam": g.relu(), "grad_cam_pp": (alpha * g.relu()).sum((2, 3), True)}
    for name, weight in weights.items():
        assert_close(explain(name, nets.cnn(), X, TARGETS).maps, enlarged((weight * a).sum(1).relu()))


def test_score_cam_follows_its_formula():
    a = features_and_gradients()[0][0]
    masks = [((mask - mask.min()) / (mask.max() - mask.min())).nan_to_num() for mask in enlarged(a)]
    weights = torch.stack([nets.cnn()(X[:1] * mask)[0, 2] for mask in masks]).softmax(0)
    expected = enlarged(torch.einsum("k,khw->hw", weights, a)[None])
    assert_close(explain("score_cam", nets.cnn(), X[:1], [2]).maps, expected)


@pytest.mark.parametrize("size", [(16, 16), (4, 4)])
def test_eigen_cam_is_the_first_principal_component(size):
    from sklearn.decomposition import PCA

    net, image = nets.cnn(size=size), nets.images(1, size)
    a = net[:5](image)[0].detach()
    rows = a.flatten(1).T.numpy()
    component = PCA(1).fit_transform(rows)[:, 0]
    component *= np.sign(np.corrcoef(component, np.linalg.norm(rows, axis=1))[0, 1])
    expected = enlarged(torch.tensor(component, dtype=torch.float32).view(1, *a.shape[1:]).relu(), size)
    assert_close(explain("eigen_cam", net, image, [0]).maps, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("size", "grid"), [((16, 16), (4, 4)), ((16, 24), (4, 6))])
def test_tokens_are_laid_on_the_patch_grid_without_the_class_token(size, grid):
    (layer,) = find_layers(prepare(nets.vit(size=size), nets.images(1, size)), None)
    tokens = torch.arange(grid[0] * grid[1] + 1.0).view(1, -1, 1)
    assert torch.equal(layer.as_grid(tokens), tokens[:, 1:].view(1, 1, *grid))


def test_a_wrong_layer_is_explained():
    with pytest.raises(BadInput, match="no layer 'layr4'; did you mean 'layer4'"):
        explain({"use": "grad_cam", "layer": "layr4"}, nets.resnet(), X, TARGETS)
    with pytest.raises(NotApplicable, match="'fc' does not give a grid"):
        explain({"use": "grad_cam", "layer": "fc"}, nets.resnet(), X, TARGETS)
    with pytest.raises(NotApplicable, match="no layer with a grid"):
        explain("grad_cam", nn.Sequential(nn.Flatten(), nn.Linear(768, 3)), X, TARGETS)


def test_a_head_that_is_all_against_the_target_gives_a_zero_map():
    net = nets.resnet()
    net.fc.weight.data = -net.fc.weight.abs()
    assert not explain("grad_cam", net, X, TARGETS).maps.any()
    assert {s.status for s in score("stability_rank", net, X, TARGETS, "grad_cam")} == {"undefined"}


def test_an_ensembles_map_is_the_mean_of_its_members_scaled_maps():
    model = prepare(nets.ensemble(X), X)
    assert [layer.module for layer in find_layers(model, None)] == [
        model.members[0][4],
        model.members[1].layer4,
    ]
    assert [layer.module for layer in find_layers(model, "members.1.layer2")] == [model.members[1].layer2]
    alone = [explain("eigen_cam", build(), X, TARGETS).maps for build in (nets.cnn, nets.resnet)]
    together = explain("eigen_cam", model, X, TARGETS).maps
    assert torch.equal(together > 0, (alone[0] > 0) | (alone[1] > 0))
    assert together.max() <= 1


def rolled_out(attentions, size=nets.SIZE):
    flow = torch.eye(attentions[0].shape[-1])
    for attention in attentions:
        flow = (attention + torch.eye(attention.shape[-1])) / 2 @ flow
    return enlarged(flow[:, 0, 1:].unflatten(1, (size[0] // 4, size[1] // 4)), size)


@pytest.mark.parametrize("size", [(16, 16), (16, 24)])
def test_rollout_is_the_same_fused_and_unfused(size):
    images, watched, seen = nets.images(2, size), nets.vit(size=size), []
    for block in watched.blocks:
        block.attn.fused_attn = False
        block.attn.attn_drop.register_forward_hook(lambda module, _, weights: seen.append(weights.mean(1)))
    watched(images)
    expected = rolled_out(seen, size)
    for fused in (True, False):
        net = nets.vit(size=size)
        for block in net.blocks:
            block.attn.fused_attn = fused
        assert_close(explain("attention_rollout", net, images, TARGETS).maps, expected)


def test_rollout_reads_torchvisions_attention():
    net, seen = torchvision_vit(), []
    for block in net.encoder.layers:
        block.ln_1.register_forward_hook(
            lambda module, _, x, b=block: seen.append(b.self_attention(x, x, x)[1])
        )
    net(X)
    assert_close(explain("attention_rollout", torchvision_vit(), X, TARGETS).maps, rolled_out(seen))


def test_rollout_refuses_windowed_attention():
    with pytest.raises(NotApplicable, match="not over one grid"):
        explain("attention_rollout", swin(), X, TARGETS)

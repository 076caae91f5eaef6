"""Every built-in explainer on every kind of model. A new explainer joins in by existing."""

from functools import cache

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from bench import catalogue
from bench.core import NotApplicable
from bench.core.ambient import standard_torch
from bench.core.prepare import prepare
from tests import nets
from tests.harness import explain

X, TARGETS = nets.images(), torch.tensor([2, 0])
BUILTINS = {name: builtin.declaration for name, builtin in catalogue.builtins("explainer").items()}
RULES = ["guided_backprop", "deconvolution", "deeplift", "deeplift_shap", "lrp", "guided_grad_cam", "captum"]
MODELS = {**nets.NETS, "soft vote": lambda: nets.ensemble(X), "hard vote": lambda: nets.ensemble(X, "hard")}
NOT_APPLICABLE = {
    **{(name, "vit"): "no rule for: attention.* layer norm" for name in RULES},
    **{(name, "soft vote"): "no rule for: .*log softmax" for name in RULES},
    **{(name, "hard vote"): "no gradients" for name in BUILTINS if BUILTINS[name].gradients or name in RULES},
    **{("attention_rollout", model): "no attention" for model in MODELS if model != "vit"},
}
"""Every other pair gives a map."""
WHITE_BOX = [name for name, d in BUILTINS.items() if d.family in ("gradient", "rule", "layer")]


@cache
def prepared(model, device="cpu"):
    return prepare(MODELS[model](), X.to(device))


def hooks_on(model):
    kinds = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    return [hook for part in model.modules() for kind in kinds for hook in getattr(part, kind).values()]


def entry_for(name, folder):
    if name == "precomputed":
        for image in "01":
            np.save(folder / f"{image}.npy", np.eye(4))
        return {"use": name, "root": str(folder)}
    return "captum:DeepLift" if name == "captum" else name


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", BUILTINS)
def test_status(name, model, device, tmp_path):
    arguments = entry_for(name, tmp_path), prepared(model, device), X[:1].to(device), TARGETS[:1]
    background = nets.images(3, seed=1), [0, 1, 2]
    if reason := NOT_APPLICABLE.get((name, model)):
        with pytest.raises(NotApplicable, match=reason):
            explain(*arguments, background=background)
    else:
        maps = explain(*arguments, background=background).maps
        assert (maps.shape, maps.device.type) == ((1, 16, 16), device)
        assert maps.isfinite().all()
    assert not hooks_on(prepared(model, device))


@pytest.mark.cuda
@pytest.mark.parametrize("name", WHITE_BOX)
def test_a_gpu_gives_the_cpus_map(name):
    with standard_torch():
        there = explain(name, prepared("resnet", "cuda"), X.cuda(), TARGETS).maps.cpu()
    here = explain(name, prepared("resnet"), X, TARGETS).maps
    assert (there - here).norm() <= 1e-2 * here.norm()


@pytest.mark.parametrize("name", [name for name in WHITE_BOX if BUILTINS[name].batched])
def test_a_map_does_not_depend_on_its_batch(name):
    model = prepared("resnet")
    assert_close(explain(name, model, X, TARGETS).maps[1:], explain(name, model, X[1:], TARGETS[1:]).maps)


@pytest.mark.parametrize("name", WHITE_BOX)
def test_the_map_is_the_same_however_the_model_is_handed_over(name):
    awkward = nets.Around(lambda net, drop, x: (drop(net(x)).softmax(1), x), nets.resnet(), nn.Dropout())
    maps = explain(name, awkward.train().requires_grad_(False), X, TARGETS).maps
    assert_close(maps, explain(name, prepared("resnet"), X, TARGETS).maps)


@pytest.mark.parametrize("name", [n for n in WHITE_BOX if BUILTINS[n].family != "layer"])
def test_each_image_is_explained_for_its_own_target(name):
    rows = nets.Around(lambda x: (x - 0.3).relu().sum((1, 3)))
    maps = explain(name, rows, nets.images(3, (3, 8)), [2, 0, 1]).maps
    assert torch.equal(maps.any(2), torch.eye(3, dtype=torch.bool)[[2, 0, 1]])


@pytest.mark.parametrize(
    "name", ["grad_cam", "deeplift", "captum:DeepLift", "captum:LayerGradCam", "captum:GuidedBackprop"]
)
def test_an_error_leaves_no_hook(name):
    model = prepare(nets.resnet(), X)
    first = explain(name, model, X, TARGETS).maps
    with pytest.raises(RuntimeError):
        explain(name, model, X[:, :2], TARGETS)
    assert not hooks_on(model)
    assert torch.equal(explain(name, model, X, TARGETS).maps, first)

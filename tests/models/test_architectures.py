from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn import functional

from bench.core import BadInput
from bench.core.cache import Cache
from bench.fixtures.resolve import stand_in
from bench.models.backbones import timm_model, torchvision_model
from bench.models.cnn import paper_cnn
from tests.fixtures.study import dataset_of, logits, models_of, probabilities, resolve, tiny
from tests.harness import explain

MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def pixels(fixture, data):
    return torch.from_numpy(data.pixels(fixture.predictions.index))


def test_paper_cnn_has_the_studys_number_of_parameters():
    with torch.device("meta"):
        net = paper_cnn(shape=(3, 150, 200), outputs=7)
    assert sum(weight.numel() for weight in net.parameters()) == 15_221_799


def test_paper_cnn_takes_any_size_and_greyscale():
    assert paper_cnn(shape=(1, 9, 14), outputs=2)(torch.rand(3, 1, 9, 14)).shape == (3, 2)


@pytest.mark.parametrize("stated", [{}, {"normalize": {"mean": [0.625], "std": [0.18]}}])
def test_paper_cnn_loads_float16_weights_trained_elsewhere(tmp_path, real_data, stated):
    path = real_data / "trained/paper_cnn.safetensors"
    names = pd.read_csv(real_data / "trained/split.csv").query("split == 'test'")["image"][:4]
    images = np.stack([Image.open(next(real_data.glob(f"ham10000/*/{name}.jpg"))) for name in names])
    data = dataset_of(images, [0] * 4, ["test"] * 4, list("abcdefg"))
    (fixture,) = resolve(tmp_path, data, {"use": "paper_cnn", "weights": path, **stated})

    state = {name: value.float() for name, value in load_file(path).items()}

    def layer(name):
        return state[f"{name}.weight"], state[f"{name}.bias"]

    x = (pixels(fixture, data) - 0.625) / 0.18
    for at in (0, 2, 6, 8):
        x = functional.conv2d(x, *layer(f"features.{at}"), padding=1).relu()
        x = functional.max_pool2d(x, 2) if at in (2, 8) else x
    x = functional.linear(functional.linear(x.flatten(1), *layer("head.1")).relu(), *layer("head.4"))
    np.testing.assert_allclose(probabilities(fixture), x.softmax(1), atol=1e-5)


def test_integrated_gradients_find_the_linear_models_exact_attribution(tmp_path):
    data = tiny()
    (fixture,) = resolve(tmp_path, data, {"use": "linear", "train": {"epochs": 3}})
    model, image = fixture.load("cpu"), pixels(fixture, data)[:1]
    exact = (model.layer("head").weight[2].view(3, 8, 12) * image).sum(1)
    assert exact.abs().max() > 1e-4
    torch.testing.assert_close(
        explain("integrated_gradients", model, image, [2]).maps, exact, atol=1e-7, rtol=1e-4
    )


@pytest.mark.parametrize(
    ("use", "size", "options"),
    [
        ("timm:vgg19", 32, {"arguments": {"mlp_ratio": 0.01}}),
        ("torchvision:resnet50", 32, {}),
        ("timm:resnet101", 32, {}),
        ("timm:densenet121", 32, {}),
        ("torchvision:inception_v3", 16, {"input_size": [75, 75]}),
    ],
)
def test_each_of_the_studys_backbones_trains_a_step_and_is_explained(tmp_path, use, size, options):
    images = np.random.default_rng(0).integers(0, 256, (5, size, size, 3), dtype=np.uint8)
    data = dataset_of(images, [0, 1, 0, 1, 0], ["train"] * 4 + ["test"], ["melanoma", "other"])
    augment = {"flips": True, "rotation": 90, "zoom": 0.3, "shear": 0.1, "shift": 0.1}
    recipe = {"epochs": 1, "learning_rate": 1e-4, "l1": 1e-4, "l2": 1e-3, "augment": augment}
    written = {"use": use, "pretrained": False, "head": [16], "train": recipe, **options}
    (fixture,) = resolve(tmp_path, data, written)
    model = fixture.load("cpu")
    start = stand_in(use, models_of(written), data, seed=0, device="cpu", cache=Cache(tmp_path))
    # Adam's first step moves a weight by the learning rate.
    moved = (next(model.parameters()) - next(start.parameters())).abs().max()
    assert float(moved) == pytest.approx(1e-4, rel=0.05)
    shap, background = {"use": "shap_gradient", "samples": 2}, (data.pixels([0, 1]), [0, 1])
    maps = explain(shap, model, pixels(fixture, data), [0], background=background).maps
    assert maps.shape == (1, size, size)
    assert maps.isfinite().all() and maps.abs().max() > 0


@pytest.mark.parametrize(("outputs", "channels"), [(2, 3), (1, 3), (2, 1)])
def test_a_named_architecture_with_the_users_weights_equals_the_bare_one(tmp_path, outputs, channels):
    """Also with one logit, and with greyscale images for a network of three channels."""
    bare, data = (
        torchvision.models.shufflenet_v2_x0_5(num_classes=outputs),
        tiny("ab", (16, 24), channels, 10),
    )
    with torch.no_grad():
        bare.eval().fc.weight.normal_()
        bare.conv5[1].weight.mul_(100)
    save_file(bare.state_dict(), path := tmp_path / "w.safetensors")
    written = {"use": "torchvision:shufflenet_v2_x0_5", "weights": path, "normalize": "imagenet"}
    (fixture,) = resolve(tmp_path, data, written)
    expected = bare((pixels(fixture, data) - MEAN) / STD).detach()
    expected = expected if outputs == 2 else torch.cat([-expected, expected], 1) / 2
    torch.testing.assert_close(logits(fixture, data), expected, atol=1e-5, rtol=1e-4)


def test_a_transformer_resizes_inside_itself_and_keeps_its_names():
    small = {"img_size": 32, "depth": 1}
    bare = timm.create_model("vit_tiny_patch16_224", num_classes=3, in_chans=1, **small).eval()
    options = {"variant": "vit_tiny_patch16_224", "pretrained": False, "outputs": 3, "channels": 1}
    net = timm_model(shape=(1, 8, 12), arguments=small, **options)
    net.load_state_dict(bare.state_dict())
    images = torch.rand(2, 1, 8, 12)
    torch.testing.assert_close(net(images), bare(functional.interpolate(2 * images - 1, 32, mode="bilinear")))
    assert dict(net.named_modules()).keys() == dict(bare.named_modules()).keys()


def test_pretrained_weights_are_the_start_and_an_imagenet_head_is_an_error(tmp_path, monkeypatch):
    published = torchvision.models.squeezenet1_1().state_dict()
    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", lambda *_, **__: published)
    data = tiny(size=(32, 32), count=10)
    with pytest.raises(BadInput, match=r"1000 outputs, but the data has 3 classes\. Add `train`"):
        resolve(tmp_path, data, "torchvision:squeezenet1_1")
    (fixture,) = resolve(
        tmp_path, data, {"use": "torchvision:squeezenet1_1", "train": {"epochs": 1, "freeze": True}}
    )
    monkeypatch.delattr("torchvision.models._api.load_state_dict_from_url")
    assert fixture.load("cpu").layer("features.0").weight.equal(published["features.0.weight"])


@pytest.mark.parametrize(
    ("build", "fetch"),
    [
        (torchvision_model, "torchvision.models._api.load_state_dict_from_url"),
        (timm_model, "timm.models._builder.load_pretrained"),
    ],
)
def test_weights_that_cannot_be_fetched_are_an_error_not_a_random_start(monkeypatch, build, fetch):
    def offline(*_, **__):
        raise URLError("no route")

    monkeypatch.setattr(fetch, offline)
    with pytest.raises(BadInput, match=r"could not be fetched.*no route"):
        build(shape=(3, 32, 32), outputs=2, variant="resnet18")


@pytest.mark.parametrize(
    ("build", "variant", "nearest"),
    [
        (torchvision_model, "resnet_18", "resnet18"),
        (timm_model, "densnet121", "densenet121"),
        (timm_model, "resnet18.a1_1k", "resnet18.a1_in1k"),
    ],
)
def test_an_unknown_architecture_gets_the_nearest_name(build, variant, nearest):
    with pytest.raises(BadInput, match=f"did you mean '{nearest}'"):
        build(shape=(3, 32, 32), outputs=2, variant=variant)

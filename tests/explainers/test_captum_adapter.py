import pytest
import torch
from captum import attr
from torch.testing import assert_close

from bench.core import BadInput
from bench.suite.entries import entry_of
from tests import nets
from tests.harness import explain

X, TARGETS = nets.images(2, (8, 8)), torch.tensor([2, 0])
NET = nets.cnn(size=(8, 8))
CLASSES = {
    **dict.fromkeys(["Saliency", "InputXGradient", "IntegratedGradients", "GradientShap"], ()),
    **dict.fromkeys(["DeepLift", "DeepLiftShap", "LRP", "GuidedBackprop", "Deconvolution"], ()),
    **dict.fromkeys(["GuidedGradCam", "LayerGradCam", "LayerActivation", "LayerConductance"], ()),
    **dict.fromkeys(["LayerDeepLift", "LayerDeepLiftShap", "LayerGradientShap", "InternalInfluence"], ()),
    **dict.fromkeys(["LayerGradientXActivation", "LayerIntegratedGradients", "LayerFeatureAblation"], ()),
    "FeatureAblation": {"feature_mask": "superpixels"},
    "KernelShap": {},
    "Lime": {"feature_mask": "superpixels", "baselines": 5},
    "ShapleyValueSampling": {"n_samples": 1},
    "NoiseTunnel": {"attribution_method": "Saliency", "nt_samples": 2},
    "Occlusion": {"sliding_window_shapes": [3, 4, 4], "strides": [3, 2, 2]},
}


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.filterwarnings("error::UserWarning")
def test_each_class_gives_a_map_and_no_warning(name):
    assert explain({"use": f"captum:{name}", **dict(CLASSES[name])}, NET, X, TARGETS).maps.any()


def test_options_reach_the_constructor_and_the_call():
    entry = {"use": "captum:IntegratedGradients", "multiply_by_inputs": False, "n_steps": 3, "baselines": 0.5}
    expected = attr.IntegratedGradients(NET, False).attribute(X, 0.5, TARGETS, n_steps=3)
    assert_close(explain(entry, NET, X, TARGETS).maps, expected.sum(1).float())


def test_a_superpixels_weight_counts_once():
    theirs = explain({"use": "captum:FeatureAblation", "feature_mask": "superpixels"}, NET, X, TARGETS)
    assert_close(theirs.additive(), explain("feature_ablation", NET, X, TARGETS).additive())


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("captum:Salency", "did you mean 'Saliency'"),
        ("captum:NeuronGradient", "no class 'NeuronGradient' that maps an image"),
        ("captum:FeaturePermutation", "depend on its batch"),
        ("captum:Occlusion", "needs the option 'sliding_window_shapes'"),
        ({"use": "captum:IntegratedGradients", "steps": 3}, "did you mean 'n_steps'"),
    ],
)
def test_mistakes_are_refused_before_any_work(entry, cause):
    with pytest.raises(BadInput, match=cause):
        entry_of(entry, "explainer")

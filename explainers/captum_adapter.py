"""Any of Captum's attribution classes, by name."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import Parameter, isclass, signature
from typing import Any

import torch
from captum import attr
from torch import Tensor

from bench.core import BadInput, Explanation, NotApplicable, explainer
from bench.core.errors import suggestion
from bench.core.needs import Background
from bench.core.prepared import Prepared
from bench.core.segments import superpixels

from .layers import find_layers, merged, watching
from .lrp import lrp
from .rules import LINEAR, MAXIMA, require_rules

_REFUSED = {
    "DataLoaderAttribution": "it explains a data set, not an image",
    "FeaturePermutation": "it swaps features between images, so a map would depend on its batch",
    "LayerFeaturePermutation": "it swaps features between images, so a map would depend on its batch",
    "LayerLRP": "it does not conserve relevance across a residual connection; use lrp",
    "LimeBase": "it needs functions as arguments; use captum:Lime",
    "ShapleyValues": "it tries every order of the features; use captum:ShapleyValueSampling",
}
_DEEPLIFT = ("DeepLift", LINEAR | {"relu", "elu", "leaky relu", "sigmoid", "tanh", "softplus", "max pool"})
_GUIDED = ("guided backprop", LINEAR | MAXIMA | {"relu"})
_RULES = {
    attr.DeepLift: _DEEPLIFT,
    attr.GuidedBackprop: _GUIDED,
    attr.GuidedGradCam: _GUIDED,
    attr.Deconvolution: ("deconvolution", _GUIDED[1]),
}
"""Captum uses the plain gradient, unannounced, for any other operation."""
_OURS = {"self", "forward_func", "model", "inputs", "target", "return_convergence_delta", "device_ids"}
_DEFAULTED = {"layer", "baselines"}


@explainer(
    name="captum", prefix=True, needs=("background",), check="check", family="other", source="captum.attr"
)
def captum_class(
    model: Prepared, images: Tensor, targets: Tensor, *, background: Background, variant: str, **options: Any
) -> Tensor | Explanation:
    """A class of `captum.attr`, as `captum:ClassName`. Options go to its constructor and to `attribute`.

    `layer` is a name, and is found if left out. A class that needs `baselines` gets training images.
    `feature_mask: superpixels` groups the pixels. `NoiseTunnel` takes `attribution_method: ClassName`.
    """
    if variant == "LRP":
        # Captum's own raises on `Flatten`, and counts relevance twice at a residual connection.
        return lrp(model, images, targets, rule="epsilon")
    options = {key: tuple(value) if isinstance(value, list) else value for key, value in options.items()}
    kind = getattr(attr, options.pop("attribution_method", variant))
    if issubclass(kind, attr.GradientAttribution) and not model.differentiable:
        raise NotApplicable("the model has no gradients")
    built, called = _parameters(kind.__init__), _parameters(kind.attribute)
    layers = find_layers(model, options.pop("layer", None)) if "layer" in built else []
    construction = {key: options.pop(key) for key in built if key in options}
    arguments = _defaults(called, model, background) | options
    if "target" in signature(kind.attribute).parameters:
        arguments["target"] = targets
    if isinstance(arguments.get("baselines"), int | float) and called["baselines"].default is Parameter.empty:
        arguments["baselines"] = images.new_full((2, *images.shape[1:]), arguments["baselines"])
    segments = None
    if arguments.get("feature_mask") == "superpixels":
        segments = torch.as_tensor(superpixels(images[0].cpu().numpy()), device=images.device)[None]
        arguments["feature_mask"] = segments[None]

    def attribute(**layer: Any) -> Tensor:
        method = kind(model, **layer, **construction)
        with _guarded(model, kind), warnings.catch_warnings(action="ignore"):
            method = attr.NoiseTunnel(method) if variant == "NoiseTunnel" else method
            return method.attribute(images.detach().clone(), **arguments).detach()

    if segments is not None:
        # Captum paints a superpixel's one weight on every channel of every pixel.
        return Explanation(attribute().mean(1), segments)
    if not issubclass(kind, attr.LayerAttribution):
        maps = [attribute(layer=layer.module) for layer in layers] or [attribute()]
        return torch.stack(maps).mean(0)
    if kind is attr.LayerGradCam and any(layer.transposed for layer in layers):
        raise NotApplicable("Captum's LayerGradCam needs a layer with its channels first; use grad_cam")
    return merged([layer.as_grid(attribute(layer=layer.module)).sum(1) for layer in layers], images)


def check(*, variant: str, **options: Any) -> None:
    kinds = [_class(variant)]
    if variant == "NoiseTunnel" and "attribution_method" in options:
        if options["attribution_method"] in ("NoiseTunnel", "LRP"):
            raise BadInput(f"captum:NoiseTunnel cannot wrap {options['attribution_method']}")
        kinds.append(_class(str(options["attribution_method"])))
    known = {
        k: p for kind in kinds for f in (kind.__init__, kind.attribute) for k, p in _parameters(f).items()
    }
    if unknown := [key for key in options if key not in known]:
        raise BadInput(f"captum:{variant} has no option {unknown[0]!r}{suggestion(unknown[0], known)}")
    required = [key for key, parameter in known.items() if parameter.default is Parameter.empty]
    if missing := [key for key in required if key not in {*options, *_DEFAULTED}]:
        raise BadInput(f"captum:{variant} needs the option {missing[0]!r}")


def _class(name: str) -> Any:
    if name in _REFUSED:
        raise BadInput(f"captum:{name} cannot be used: {_REFUSED[name]}")
    usable = {
        key: kind
        for key, kind in vars(attr).items()
        if isclass(kind) and issubclass(kind, attr.Attribution) and not key.endswith("Attribution")
        if key not in _REFUSED and not issubclass(kind, attr.NeuronAttribution)
    }
    if name not in usable:
        raise BadInput(f"Captum has no class {name!r} that maps an image{suggestion(name, usable)}")
    return usable[name]


def _parameters(function: Any) -> dict[str, Parameter]:
    """Those that a suite may set."""
    parameters = signature(function).parameters
    return {key: p for key, p in parameters.items() if key not in _OURS and p.kind is not p.VAR_KEYWORD}


def _defaults(called: dict[str, Parameter], model: Prepared, background: Background) -> dict[str, Any]:
    """Batch sizes, which do not change the map, and what Captum has no default for."""
    sizes = [key for key in ("internal_batch_size", "perturbations_per_eval") if key in called]
    defaults: dict[str, Any] = dict.fromkeys(sizes, max(2, model.batch_size))
    if "baselines" in called and called["baselines"].default is Parameter.empty:
        # DeepLiftShap takes all of its baselines in one pass.
        defaults["baselines"] = background.images if "n_samples" in called else background.images[:20]
    return defaults


@contextmanager
def _guarded(model: Prepared, kind: type) -> Iterator[None]:
    """Check the operations of Captum's own pass, before it goes back through them."""
    rules = [rule for base, rule in _RULES.items() if issubclass(kind, base)]
    if rules and any(isinstance(part, torch.jit.ScriptModule) for part in model.modules()):
        raise NotApplicable("Captum cannot attach its rules inside TorchScript")
    with watching(
        [model.net] if rules else [], lambda _, logits: require_rules(rules[0][0], logits, rules[0][1])
    ):
        yield

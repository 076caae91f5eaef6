"""Any architecture of torchvision or timm, with a head for the suite's classes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from bench.core import BadInput, Count, Share, model
from bench.core.errors import suggestion

from .architecture import Architecture, Shape


@model(
    name="torchvision",
    family="backbone",
    source="torchvision.models",
    prefix=True,
    needs=("shape", "outputs"),
)
def torchvision_model(
    *,
    shape: Shape,
    outputs: int | None,
    variant: str,
    pretrained: bool = True,
    head: list[Count] = (),  # type: ignore[assignment]
    dropout: Share = 0,
    input_size: list[Count] | None = None,
    channels: Literal[1, 3] = 3,
    arguments: dict[str, Any] | None = None,
) -> nn.Module:
    """A torchvision classifier, such as `torchvision:resnet18`: pretrained, fine-tuned or with your weights.

    `head` lists the sizes of dense ReLU layers before the last one, each followed by `dropout`. `input_size`
    is the height and width to which it resizes images. `channels: 1` gives it a one-channel first layer, and
    `arguments` go to its constructor. With `outputs` None it keeps its ImageNet head.
    """
    from torchvision import models

    if variant.lower() not in (known := models.list_models(models)):
        raise BadInput(f"torchvision has no classifier {variant!r}{suggestion(variant, known)}")
    weights = models.get_model_weights(variant)["DEFAULT"]
    auxiliary = variant.lower() in ("inception_v3", "googlenet")
    # Their pretrained weights imply `transform_input`, which must hold too when ours are loaded instead.
    implied = {"transform_input": True, "init_weights": False} if auxiliary else {}
    with _building(f"torchvision:{variant}", pretrained):
        net = models.get_model(
            variant, weights=weights if pretrained else None, **implied | (arguments or {})
        )
    if auxiliary:
        net.aux_logits = False
        net.AuxLogits = net.aux1 = net.aux2 = None

    layers = [name for name, part in net.named_modules() if isinstance(part, nn.Linear | nn.Conv2d)]
    if channels == 1:
        first = net.get_submodule(layers[0])
        first.weight, first.in_channels = nn.Parameter(first.weight.detach().sum(1, keepdim=True)), 1
    if outputs is not None:
        net.set_submodule(layers[-1], _head(net.get_submodule(layers[-1]), head, dropout, outputs))
    transform = weights.transforms()
    native = _Native(transform.mean, transform.std, transform.crop_size * 2)
    return _adapted(net, layers[-1], native, shape, channels, input_size)


@model(name="timm", family="backbone", source="timm", prefix=True, needs=("shape", "outputs"))
def timm_model(
    *,
    shape: Shape,
    outputs: int | None,
    variant: str,
    pretrained: bool = True,
    head: list[Count] = (),  # type: ignore[assignment]
    dropout: Share = 0,
    input_size: list[Count] | None = None,
    channels: Literal[1, 3] = 3,
    arguments: dict[str, Any] | None = None,
) -> nn.Module:
    """A timm classifier, such as `timm:vit_tiny_patch16_224`: pretrained, fine-tuned or with your weights.

    Its options are those of `torchvision`. A tag picks the weights, as in `resnet50.a1_in1k`.
    """
    import timm

    if not timm.is_model(variant):
        raise BadInput(f"timm has no architecture {variant!r}{suggestion(variant, timm.list_models())}")
    tags = timm.list_pretrained(f"{variant.partition('.')[0]}.*")
    if "." in variant and variant not in tags:
        raise BadInput(f"timm has no weights {variant!r}{suggestion(variant, tags)}")
    with _building(f"timm:{variant}", pretrained):
        net: Any = timm.create_model(
            variant, pretrained=pretrained, num_classes=outputs, in_chans=channels, **(arguments or {})
        )
    config = net.pretrained_cfg
    # A distilled transformer has two classifiers, and averages them.
    name = config["classifier"] if isinstance(config["classifier"], str) else config["classifier"][0]
    if head and outputs is not None:
        net.set_submodule(name, _head(net.get_submodule(name), head, dropout, outputs))
    size = getattr(getattr(net, "patch_embed", None), "img_size", None) or config["input_size"][1:]
    native = _Native(config["mean"], config["std"], size)
    return _adapted(net, name, native, shape, channels, input_size)


@dataclass(frozen=True)
class _Native:
    """The images that an architecture was designed for."""

    mean: Sequence[float]
    std: Sequence[float]
    size: Sequence[int]


class _Backbone(Architecture):
    def forward(self, images: Tensor) -> Tensor:
        return super().forward(self.admit(images))


@contextmanager
def _building(name: str, pretrained: bool) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise BadInput(f"{name} refuses its `arguments`: {error}") from error
    except (OSError, RuntimeError) as error:
        if not pretrained:
            raise
        raise BadInput(
            f"the pretrained weights of {name} could not be fetched ({error}). Try again with a network, "
            "give `weights`, or train from a random start with `pretrained: false`"
        ) from error


def _head(old: nn.Module, hidden: Sequence[int], dropout: float, outputs: int) -> nn.Module:
    if not isinstance(old, nn.Linear):
        if hidden or not isinstance(old, nn.Conv2d):
            raise BadInput("`head` needs an architecture that ends in a dense layer")
        return nn.Conv2d(old.in_channels, outputs, 1)
    sizes = [old.in_features, *hidden]
    layers: list[nn.Module] = []
    for before, after in pairwise(sizes):
        layers += [nn.Linear(before, after), nn.ReLU(), nn.Dropout(dropout)]
    last = nn.Linear(sizes[-1], outputs)
    return nn.Sequential(*layers, last) if layers else last


def _adapted(
    net: nn.Module, head: str, native: _Native, shape: Shape, channels: int, size: Sequence[int] | None
) -> Architecture:
    """`net` as an `Architecture`. It is subclassed in place, because a wrapper would rename every layer."""
    if size is not None and len(size) != 2:
        raise BadInput("`input_size` is [height, width]")
    net.__class__ = type(type(net).__name__, (_Backbone, type(net)), {"__module__": __name__})
    adapted = cast(Architecture, net.eval())
    adapted.head_name, adapted.channels = head, channels
    adapted.normalise(native.mean, native.std)
    height, width = size or (shape[1:] if _takes(adapted, shape) else native.size)
    if (height, width) != tuple(shape[1:]):
        adapted.resize_to, adapted.shrinks = (height, width), height < shape[1] or width < shape[2]
    return adapted


def _takes(net: nn.Module, shape: Shape) -> bool:
    """Whether it runs at this size. The libraries record their limits for only some architectures."""
    try:
        with torch.no_grad():
            net(torch.zeros(1, *shape))
    except (RuntimeError, AssertionError, ValueError):
        return False
    return True

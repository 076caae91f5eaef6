"""The one step that rewrites a model."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from .activations import Calls, Sites, give_sites, make_out_of_place
from .ambient import standard_torch
from .copies import private_copy, twin
from .errors import BadInput
from .logits import AsLogits, Normalize, probe_images
from .prepared import Prepared, agree, if_it_suits

_CPU_CACHE_BYTES = 16 << 20
_CPU_PASS_BYTES = 512 << 20
_LARGEST_BATCH = {"cpu": 256, "cuda": 1024}


@standard_torch()
def prepare(
    module: nn.Module,
    example: Tensor,
    *,
    normalize: Normalize | None = None,
    order: Sequence[int] | None = None,
) -> Prepared:
    """A private copy of `module`, on the device of `example`, which is [N, C, H, W] images in 0..1.

    `normalize` and `order` are as for `AsLogits`. A rewrite is kept only if the logits stay as they were.
    """
    try:
        copy = private_copy(module)
    except (TypeError, RuntimeError) as error:
        raise BadInput(f"the model cannot be copied with copy.deepcopy: {error}") from error
    copy.to(example.device).eval()
    for parameter in copy.parameters():
        parameter.requires_grad, parameter.grad = False, None
    for inner in copy.modules():
        if isinstance(inner, nn.DataParallel):
            inner.device_ids = []  # It then runs its module where that is.
        if isinstance(inner, Prepared):
            # An ensemble's members hand these choices to the model that holds them.
            inner.sites, inner.channels_last, inner.precision = Sites(), False, "fp32"
    model = Prepared(AsLogits(copy, example, normalize=normalize, order=order), example).eval()
    model.requires_grad_(False)

    images = probe_images(example)
    with torch.no_grad():
        with Calls() as calls:
            reference = model(images)
        tolerance = max(1e-3, 16 * torch.finfo(model.net.dtype).eps)
        for rewrite in (_in_float32, _out_of_place, _channels_last):
            model = _if_harmless(rewrite, model, images, reference, tolerance)
        model.sites = give_sites(model.net, images)
    model.differentiable = model.differentiable and _has_gradients(model, images)
    weights = sum(weight.numel() for weight in model.parameters())
    model.batch_size = _batch_size([size / len(images) for size in calls.sizes], weights, example.device)
    model.passes = 0
    return model


def _if_harmless(
    rewrite: Callable[[Prepared], Prepared],
    model: Prepared,
    images: Tensor,
    reference: Tensor,
    tolerance: float,
) -> Prepared:
    candidate = rewrite(model)
    with if_it_suits():
        if candidate is model or agree(candidate.run(images), reference, tolerance):
            return candidate
    return model


def _in_float32(model: Prepared) -> Prepared:
    if model.net.dtype == torch.float32:
        return model
    model = private_copy(model).float()
    model.net.dtype = torch.float32
    return model


def _out_of_place(model: Prepared) -> Prepared:
    if not any(getattr(part, "inplace", False) is True for part in model.modules()):
        return model
    model = twin(model)
    make_out_of_place(model)
    return model


def _channels_last(model: Prepared) -> Prepared:
    """Convolutions and pooling are faster so on a CPU, though not in float32 on a GPU."""
    if not model.probe().is_cpu or not any(isinstance(part, nn.Conv2d) for part in model.modules()):
        return model
    model = twin(model)
    model.channels_last = True
    return model


@torch.enable_grad()
def _has_gradients(model: Prepared, images: Tensor) -> bool:
    """Not so if the model runs its backbone under `no_grad`, say, or goes through NumPy."""
    with if_it_suits():
        return model.run(images[:1].clone().requires_grad_()).requires_grad
    return False


def _batch_size(sizes: Sequence[float], weights: int, device: torch.device) -> int:
    """From the number of values in each of one image's activations, and in the model's weights.

    A GPU must hold all the activations, for a backward pass. On a CPU the largest should stay in cache,
    unless the weights do not: every pass reads those anew, and more images to a pass repay that.
    """
    largest, total = 4 * max([1, *sizes]), 4 * sum(sizes) + 1
    if device.type == "cuda":
        fit = torch.cuda.get_device_properties(device).total_memory / 8 / total
    else:
        fit = max(_CPU_CACHE_BYTES / largest, min(4 * weights / largest, _CPU_PASS_BYTES / total))
    return max(2, min(int(fit), _LARGEST_BATCH.get(device.type, 256)))

"""From whatever an explainer returned to an `Explanation` with one signed number for each pixel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from bench.core import Explanation

from .unit import Arrays


def as_explanation(returned: Any, images: Tensor) -> Explanation:
    """Sums the channels, and enlarges a coarser map bilinearly."""
    given = returned if isinstance(returned, Explanation) else Explanation(returned)
    if given.maps is None:
        raise TypeError("the explainer returned None")
    explanation = _each(given, lambda value: _as_tensor(value).to(images.device))
    count, channels, height, width = images.shape
    maps = explanation.maps.float()
    shape = list(maps.shape)
    maps = maps[:, None] if maps.ndim == 3 else maps
    if not (
        maps.ndim == 4
        and len(maps) == count
        and maps.shape[1] in (1, channels)
        and 0 < maps.shape[2] <= height
        and 0 < maps.shape[3] <= width
    ):
        raise ValueError(
            f"the explainer returned the shape {shape} for images of {list(images.shape)}; "
            "maps are [N, H, W], [N, 1, H, W] or [N, C, H, W], or coarser"
        )
    maps = maps.sum(1, keepdim=True)
    if maps.shape[2:] != (height, width):
        maps = interpolate(maps, (height, width), mode="bilinear", align_corners=False)
    if not maps.isfinite().all():
        raise ValueError("the map has NaN or infinite values")
    segments, surrogate, total = explanation.segments, explanation.surrogate, explanation.total
    return Explanation(
        maps[:, 0].contiguous(),
        None if segments is None else segments.long().reshape(count, height, width),
        None if surrogate is None else surrogate.reshape(count, -1),
        None if total is None else total.reshape(count),
    )


def split(explanation: Explanation) -> list[Explanation]:
    return [
        _each(explanation, lambda value, at=at: value[at : at + 1]) for at in range(len(explanation.maps))
    ]


def joined(parts: Sequence[Explanation]) -> Explanation:
    """A new copy, so that whoever gets it cannot change the parts."""
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return Explanation(*(None if any(v is None for v in values) else torch.cat(values) for values in fields))  # type: ignore[arg-type]


def to_arrays(explanation: Explanation) -> Arrays:
    arrays = {name: value.cpu().numpy() for name, value in vars(explanation).items() if value is not None}
    if "segments" in arrays:
        arrays["segments"] = arrays["segments"].astype(
            np.min_scalar_type(-1 - int(np.abs(arrays["segments"]).max()))
        )
    return arrays


def from_arrays(arrays: Arrays, images: Tensor) -> Explanation:
    return as_explanation(Explanation(**arrays), images)  # type: ignore[arg-type]


def _each(explanation: Explanation, change: Callable[..., Tensor]) -> Explanation:
    return Explanation(
        **{name: change(value) for name, value in vars(explanation).items() if value is not None}
    )


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, list | tuple):
        return torch.stack([_as_tensor(item) for item in value])
    return value.detach() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))

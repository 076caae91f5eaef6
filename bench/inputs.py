"""A suite made of a model and arrays that are in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from . import plugins
from .core import BadInput
from .core.digest import array_digest
from .core.entry import Entry
from .data.dataset import Dataset, as_pixels
from .suite.document import Document
from .suite.suite import Suite, suite_of

_SOURCE = "bench.evaluate"
_ROUNDING = 1e-3
"""Resizing can leave a pixel this far outside 0..1."""


def suite_in_memory(
    model: Any, images: Any, labels: Any, *, normalize: Any, sections: dict[str, Any], **columns: Any
) -> Suite:
    models = model if isinstance(model, Mapping) else {"model": model}
    dataset = _dataset(next(iter(models.values())), _stored(_array(images)), _array(labels), **columns)
    for section in ("explainers", "metrics"):
        written = sections[section]
        if isinstance(written, str | Mapping) or callable(written):
            sections[section] = written if written == "all" else [written]
        else:
            sections[section] = list(written)
    document = {
        **sections,
        "data": {"use": _returning(dataset), "name": "arrays"},
        "models": [
            {"use": _returning(module), "name": name, "normalize": normalize}
            for name, module in models.items()
        ],
    }
    plugins.start_afresh()
    suite = suite_of(Document(document, _SOURCE))

    def distinct(entries: dict[str, Entry]) -> dict[str, Entry]:
        # Options may be tensors here, which a key cannot tell apart.
        return {name: replace(entry, code=f"{entry.code} {name}") for name, entry in entries.items()}

    return replace(
        suite, dataset=dataset, explainers=distinct(suite.explainers), metrics=distinct(suite.metrics)
    )


def _returning(value: object) -> Any:
    def in_memory() -> object:
        return value

    return in_memory


def _array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple):
        return np.array([_array(item) for item in values])
    if hasattr(values, "detach"):
        values = (values.float() if values.is_floating_point() else values).detach().cpu()
    return np.asarray(values)


def _stored(images: np.ndarray) -> np.ndarray:
    """[N, C, H, W] as a data set holds them."""
    if images.ndim != 4 or images.shape[1] not in (1, 3) or not images.size:
        raise BadInput(
            f"{_SOURCE}: images are [N, C, H, W] with C 1 or 3, and these are {list(images.shape)}"
        )
    if images.dtype != np.uint8:
        images = images.astype(np.float32, copy=False)
        if not -_ROUNDING <= images.min() <= images.max() <= 1 + _ROUNDING:
            raise BadInput(
                f"{_SOURCE}: images are in 0..1, and these run from {images.min():.3g} to "
                f"{images.max():.3g}. Pass them before normalisation, and give that as `normalize`"
            )
    return images.transpose(0, 2, 3, 1)


def _dataset(
    model: Any,
    images: np.ndarray,
    labels: np.ndarray,
    masks: Any,
    groups: Any,
    ids: Any,
    classes: Sequence[str] | None,
) -> Dataset:
    def column(name: str, values: np.ndarray) -> list[str]:
        if values.shape != (len(images),):
            raise BadInput(
                f"{_SOURCE}: {len(images)} images need as many {name}, and these are {list(values.shape)}"
            )
        return [str(value) for value in values.tolist()]

    names = column("labels", labels.astype(np.int64) if labels.dtype.kind == "b" else labels)
    if labels.dtype.kind in "biu":
        classes = [str(name) for name in (range(_outputs(model, images)) if classes is None else classes)]
        names = [classes[int(name)] if 0 <= int(name) < len(classes) else name for name in names]
    classes = sorted(set(names)) if classes is None else [str(name) for name in classes]
    if labels.dtype.kind == "f" or set(names) - set(classes):
        raise BadInput(f"{_SOURCE}: each label is one of {classes}, or an integer position among them")

    ids = column("ids", np.arange(len(images)) if ids is None else _array(ids))
    if len(set(ids)) < len(ids):
        raise BadInput(f"{_SOURCE}: two images have the same id")
    if masks is not None:
        masks = _array(masks) > 0
        masks = masks[:, 0] if masks.ndim == 4 and masks.shape[1] == 1 else masks
        if masks.shape != images.shape[:3]:
            raise BadInput(
                f"{_SOURCE}: masks are {list(images.shape[:3])}, and these are {list(masks.shape)}"
            )
    digests = [array_digest(image) for image in images]
    first_copy = dict(zip(reversed(digests), reversed(ids), strict=True))
    table = {
        "image": ids,
        "label": names,
        "group": [first_copy[digest] for digest in digests]
        if groups is None
        else column("groups", _array(groups)),
        "split": "test",
        "digest": digests,
        "masks": "" if masks is None else [array_digest(mask) for mask in masks],
    }
    return Dataset(
        pd.DataFrame(table),
        classes,
        images,
        lambda row: {} if masks is None else {"mask": masks[row]},
        "Images in memory",
    )


def _outputs(model: Any, images: np.ndarray) -> int:
    import torch

    from .core.prepare import prepare

    if not isinstance(model, torch.nn.Module):
        raise BadInput(f"{_SOURCE}: the model is a torch.nn.Module, and this is a {type(model).__name__}")
    example = torch.from_numpy(as_pixels(images[:1]))
    with torch.no_grad():
        return prepare(model, example)(example).shape[1]

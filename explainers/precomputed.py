"""Maps that were made elsewhere."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from bench.core import BadInput, Explanation, SuitePath, explainer
from bench.core.segments import renumbered

SUFFIXES = (".npy", ".png", ".tif", ".tiff")


@explainer(family="other", needs=("ids",), stored=True, source="The user's own files")
def precomputed(
    model: nn.Module, images: Tensor, targets: Tensor, *, ids: Sequence[str], root: SuitePath
) -> Explanation:
    """Reads each image's map from a folder, so that a method in any language or framework can be scored.

    The map is `root/<id>.npy`, of shape [H, W] or [C, H, W], or a one-channel PNG or TIFF. It may be coarser
    than the image. Where the map paints segments, `root/<id>.segments.npy` holds them, as in a run's
    exported maps.
    """
    name = str(ids[0])
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise BadInput(f"the id {name!r} would lead out of {root.name}")
    found = [name + suffix for suffix in SUFFIXES if (root / (name + suffix)).is_file()]
    if len(found) != 1:
        cause = f"several maps: {', '.join(found)}" if found else f"no {name}.npy, .png, .tif or .tiff"
        raise BadInput(f"{root.name} has {cause}")
    values = _read(root, found[0])
    if values.ndim != 2 and not (values.ndim == 3 and len(values) in (1, images.shape[1])):
        raise BadInput(f"{root.name}/{found[0]}: a map is [H, W] or [C, H, W], not {list(values.shape)}")
    maps = images.new_tensor(values.astype(np.float32)[None])
    file = f"{name}.segments.npy"
    if not (root / file).is_file():
        return Explanation(maps)
    labels = _read(root, file)
    if labels.shape != images.shape[2:] or labels.dtype.kind not in "iu":
        raise BadInput(f"{root.name}/{file}: segments are integers of shape {list(images.shape[2:])}")
    return Explanation(maps, segments=torch.as_tensor(renumbered(labels)[None], device=images.device))


def _read(root: Path, file: str) -> np.ndarray:
    """Messages name the folder by its last part, because they are kept in the run's scores."""
    try:
        if file.endswith(".npy"):
            # Mapping refuses pickles, and a header that promises more than the file holds.
            values = np.asarray(np.lib.format.open_memmap(root / file, mode="r"))
        else:
            with Image.open(root / file, formats=("PNG", "TIFF")) as picture:
                if len(picture.getbands()) > 1 or picture.mode == "P":
                    raise ValueError("its colours are a picture of a map; save the values in one channel")
                values = np.asarray(picture)
        if values.dtype.kind not in "biuf":
            raise ValueError(f"it holds {values.dtype}, not real numbers")
    except (OSError, ValueError) as error:
        raise BadInput(f"{root.name}/{file}: {str(error).replace(str(root), root.name)}") from error
    return values

"""Maps as files, which `precomputed` and other programs can read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.core import BadInput
from bench.core.atomic import replacing
from bench.reports.folder import file_name
from bench.reports.run import PlannedImage

from .grid import Grid


def export_maps(grid: Grid, images: Sequence[PlannedImage], folder: Path) -> None:
    """Writes `MODEL/EXPLAINER/ID.npy`, float32 [H, W], with `ID.segments.npy` where the map has segments."""
    for image in images:
        if Path(image.image).is_absolute() or ".." in Path(image.image).parts:
            raise BadInput(f"{folder}: the image id {image.image!r} would put its map outside this folder")
        for model, explainer, key in grid.maps(image):
            arrays = grid.arrays(key) or {}
            for field, suffix in (("maps", ".npy"), ("segments", ".segments.npy")):
                if field in arrays:
                    path = folder / file_name(model) / file_name(explainer) / f"{image.image}{suffix}"
                    with replacing(path) as draft, draft.open("wb") as file:
                        np.save(file, arrays[field][0])

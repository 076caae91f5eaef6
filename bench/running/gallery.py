"""What a run folder keeps of the maps themselves: small copies, and how far they agree."""

from io import BytesIO
from itertools import combinations, product

import numpy as np
import pandas as pd
from PIL import Image

from bench.core.correlation import ranks
from bench.reports.run import COLUMNS, PlannedImage

from .grid import Grid
from .set_metrics import Pixels

GALLERY_IMAGES = 200
_MAP_SIDE = 100
_IMAGE_SIDE = 200


def gallery_tables(grid: Grid, images: list[PlannedImage], pixels: Pixels) -> dict[str, pd.DataFrame]:
    """`gallery/images`, `gallery/maps` and `agreement` of finished images, read one image at a time."""
    shown = {image.image for image in images[:GALLERY_IMAGES]} | _most_confident(grid, images)
    agreement = _Agreement(list(product(grid.models, grid.manifest.explainers)))
    pictures, maps = [], []
    for image in images:
        stored = {(model, explainer): grid.arrays(key) for model, explainer, key in grid.maps(image)}
        reduced = {cell: _reduced(arrays["maps"][0]) for cell, arrays in stored.items() if arrays}
        agreement.add(reduced)
        if image.image in shown:
            pictures.append((image.image, _jpeg(pixels([image])[0])))
            maps += [
                (*cell, image.image, *small.shape, *_quantised(small)) for cell, small in reduced.items()
            ]
    tables = {"gallery/images": pictures, "gallery/maps": maps, "agreement": agreement.rows()}
    return {name: pd.DataFrame(rows, columns=COLUMNS[name]) for name, rows in tables.items()}


def _most_confident(grid: Grid, images: list[PlannedImage]) -> set[str]:
    """For each model and class, the most confident right and the most confident wrong prediction."""
    table = grid.predictions[grid.predictions["image"].isin([image.image for image in images])]
    table = table.assign(
        confidence=[max(row) for row in table["probabilities"]], right=table["label"] == table["predicted"]
    )
    return set(table.sort_values("confidence").groupby(["model", "label", "right"]).tail(1)["image"])


def _reduced(full: np.ndarray) -> np.ndarray:
    small = Image.fromarray(full)
    small.thumbnail((_MAP_SIDE, _MAP_SIDE), Image.Resampling.BOX, reducing_gap=None)
    return np.asarray(small, dtype=np.float64)


def _quantised(small: np.ndarray) -> tuple[float, bytes]:
    # A few extreme pixels would leave the rest of a gradient map with a handful of levels.
    scale = float(np.quantile(np.abs(small), 0.998)) or float(np.abs(small).max())
    return scale, np.round(127 * np.clip(small / (scale or 1), -1, 1)).astype(np.int8).tobytes()


def _jpeg(pixels: np.ndarray) -> bytes:
    colour = np.broadcast_to(pixels, (3, *pixels.shape[1:])) if len(pixels) == 1 else pixels
    picture = Image.fromarray(np.round(255 * colour.transpose(1, 2, 0)).astype(np.uint8))
    picture.thumbnail((_IMAGE_SIDE, _IMAGE_SIDE))
    picture.save(buffer := BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


class _Agreement:
    """Running sums of the Spearman correlation between every two of an image's maps."""

    def __init__(self, cells: list[tuple[str, str]]) -> None:
        self.cells = cells
        self.sums = np.zeros((3, len(cells), len(cells)))
        """Of the correlation to the powers 0, 1 and 2."""

    def add(self, maps: dict[tuple[str, str], np.ndarray]) -> None:
        varied = [at for at, cell in enumerate(self.cells) if cell in maps and np.ptp(maps[cell]) > 0]
        if len(varied) > 1:
            correlations = np.corrcoef([ranks(maps[self.cells[at]].ravel()) for at in varied])
            self.sums[np.ix_(range(3), varied, varied)] += correlations ** np.arange(3)[:, None, None]

    def rows(self) -> list[tuple[object, ...]]:
        rows: list[tuple[object, ...]] = []
        for (i, a), (j, b) in combinations(enumerate(self.cells), 2):
            count, total, squares = self.sums[:, i, j]
            if count and (a[0] == b[0] or a[1] == b[1]):
                spread = np.sqrt(max(squares - total**2 / count, 0) / (count - 1)) if count > 1 else np.nan
                rows.append((*a, *b, int(count), total / count, spread))
        return rows

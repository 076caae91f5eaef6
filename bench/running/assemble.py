"""From the cache to a `Run`. A finished run, a stopped one and a merge of shards all end here."""

from collections.abc import Sequence

from bench.core.entry import Entry
from bench.reports.run import PlannedImage, Run

from .gallery import gallery_tables
from .grid import Grid
from .set_metrics import Pixels
from .tables import finished_images, score_tables


def assemble(
    grid: Grid,
    images: Sequence[PlannedImage],
    set_metrics: Sequence[Entry],
    pixels: Pixels,
    gallery: bool = True,
) -> Run:
    finished = finished_images(grid, images)
    tables = {"predictions": grid.predictions, **score_tables(grid, finished, set_metrics, pixels)}
    if gallery:
        tables |= gallery_tables(grid, finished, pixels)
    partial = len(finished) < len(grid.manifest.images)
    return Run(grid.manifest.model_copy(update={"partial": partial}), tables)

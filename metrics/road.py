"""ROAD: removal that hides the shape of the holes, by filling each from its surroundings."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor, nn

from bench.core import Count, Output, Score, Share, metric
from bench.core.needs import Shared
from bench.core.passes import Passes

from .reading import on_host, read
from .removing import Removal, area_score, shares


@metric(
    higher_is_better=False,
    family="faithfulness",
    source="Rong et al. (2022), A consistent and efficient evaluation strategy for attribution methods",
    quantus="ROAD",
    needs=("passes", "shared", "rng"),
    reduction="the area under the curve",
    caveat="Blurring a map alone improves it: compare with `blurred_random`.",
)
def road(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    rng: np.random.Generator,
    steps: Count = 10,
    noise: Share = 0.01,
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "probability",
) -> list[Score]:
    """The area under the target's output as pixels are removed, the map's highest first, and filled in
    from their neighbours.

    Each removed pixel is a weighted mean of its eight neighbours, plus Gaussian noise whose standard
    deviation is `noise`. With no pixel left to fill in from, the curve ends at the image's mean colour.
    """
    share = shares(read(maps, order), steps, rng).cpu().numpy()
    image = on_host(images[0])
    grain = noise * rng.standard_normal(image.shape)

    def filled(step: int) -> np.ndarray:
        removed = share < step
        return (impute(image, removed) + grain * removed).clip(0, 1).astype(np.float32)

    removal = Removal(images, targets, passes, shared, "mean", output)
    # The solves outweigh the passes, and SciPy lets other threads run during them.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:

        def build(rows: slice) -> Tensor:
            return torch.from_numpy(np.stack(list(pool.map(filled, range(1, steps)[rows])))).to(images.device)

        between = removal.watched(passes.built(steps - 1, build)) if steps > 1 else np.empty(0)
    return area_score(np.r_[removal.intact, between, removal.emptied])


def impute(image: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """`image` [C, H, W] with each `removed` [H, W] pixel equal to the weighted mean of its neighbours."""
    if removed.all():
        return np.broadcast_to(image.mean((1, 2), keepdims=True), image.shape)
    unknown = np.flatnonzero(removed)
    pixels = (image * ~removed).reshape(len(image), -1)
    equations = _laplacian(*removed.shape)[unknown]
    # The system is symmetric and positive definite, so it needs no pivoting, which would fill its factors.
    solver = splu(
        equations[:, unknown].tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    pixels[:, unknown] = solver.solve(-(equations @ pixels.T)).T
    return pixels.reshape(image.shape)


@lru_cache(maxsize=1)
def _laplacian(height: int, width: int) -> sparse.csr_array:
    """[H W, H W]. A pixel's four direct neighbours weigh twice as much as its four diagonal ones."""
    down, across = (sparse.eye_array(n + 1, k=1).tocsr()[:n, :n] for n in (height, width))
    down, across = down + down.T, across + across.T
    direct = sparse.kron(down, sparse.eye_array(width)) + sparse.kron(sparse.eye_array(height), across)
    weights = 2 * direct + sparse.kron(down, across)
    laplacian = sparse.csr_array(sparse.diags_array(weights.sum(1)) - weights)
    laplacian.eliminate_zeros()
    return laplacian

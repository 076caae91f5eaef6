"""Whether an explanation, read as a simple model, behaves like the model."""

from functools import partial
from typing import Literal

import numpy as np
from torch import Tensor, nn

from bench.core import Count, Declaration, Explanation, Fill, NotApplicable, Score, Undefined, metric
from bench.core.correlation import pearson
from bench.core.digest import array_digest
from bench.core.needs import Shared
from bench.core.passes import Passes
from bench.core.patches import sums
from bench.core.segments import bricks

from .reading import on_host
from .removing import Removal


@metric(
    higher_is_better=True,
    family="surrogate",
    needs=("explanation", "explainer", "passes"),
    binary=True,
    bounds=(0, 100),
    source="Saarela and Georgieva (2022), doi 10.3390/app12199545",
    caveat="A method with no surrogate has 100 by definition, which is not a measurement. "
    "fidelity_heldout measures every method.",
)
def fidelity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explanation: Explanation,
    explainer: Declaration,
    passes: Passes,
) -> list[Score]:
    """100 if the explainer's surrogate predicts, at the image, the class that the model predicts, and 0
    if not."""
    if explainer.control:
        raise NotApplicable("a control does not describe the model")
    if explanation.surrogate is None:
        return [Score(100.0, "by_definition", "the explainer has no surrogate that could be wrong")]
    surrogate, logits = explanation.surrogate[0], passes(images)[0]
    if surrogate.shape != logits.shape or not surrogate.isfinite().all():
        raise ValueError(f"the surrogate must give a finite value for each of the {len(logits)} classes")
    return [Score(100.0 if int(surrogate.argmax()) == int(logits.argmax()) else 0.0)]


@metric(
    higher_is_better=True,
    family="faithfulness",
    needs=("explanation", "rng", "passes", "shared"),
    bounds=(-1, 1),
    source="After Bhatt et al. (2020), arXiv 2005.00631, on held-out regions",
    caveat="It reads the signed map and the target's logit. A method is favoured by the fill that it uses "
    "itself, so the default averages the scores under mean and black fill.",
)
def fidelity_heldout(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    explanation: Explanation,
    rng: np.random.Generator,
    passes: Passes,
    shared: Shared,
    samples: Count = 200,
    cells: Count = 24,
    fill: Literal["both", "mean", "black", "blur"] = "both",
) -> list[float]:
    """How well the map predicts the model on masks that no explainer has seen: the correlation between
    the attribution that a mask keeps and the target's logit.

    The image is cut into squares of 1/`cells` of its area, from a random origin, and each of `samples` masks
    keeps a square with probability 1/2. A superpixel's weight counts once, spread over its pixels.
    """
    squares = bricks((images.shape[2], images.shape[3]), cells, rng)
    keep = rng.random((samples, squares.max() + 1)) < 0.5
    kept = keep @ sums(on_host(explanation.additive()), squares)
    if np.ptp(kept) == 0:
        raise Undefined("every mask keeps the same attribution")

    def logits(name: Fill) -> np.ndarray:
        return Removal(images, targets, passes, shared, name, "logit").without_parts(squares, ~keep)

    key = ("held-out logits", array_digest(squares), array_digest(keep))
    fills: list[Fill] = ["mean", "black"] if fill == "both" else [fill]
    return [float(np.mean([pearson(kept, shared((*key, name), partial(logits, name))) for name in fills]))]

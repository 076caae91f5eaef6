"""How far a map is from three axioms of attribution."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.core import Count, Declaration, Explanation, Fill, NotApplicable, Output, Share, Undefined, metric
from bench.core.needs import Explain, Shared
from bench.core.passes import Passes
from bench.core.prepared import Prepared

from .layers import shifted
from .reading import by_patch, norms, on_host, read
from .removing import Removal


@metric(
    higher_is_better=False,
    family="axiomatic",
    source="Sundararajan et al. (2017), Axiomatic attribution for deep networks",
    quantus="Completeness",
    needs=("passes", "shared", "explanation", "explainer"),
    bounds=(0, None),
    caveat="It tests the map's units, and only for explainers that promise a total.",
)
def completeness(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    explanation: Explanation,
    explainer: Declaration,
) -> list[float]:
    """The relative error between the map's sum and the change in output that the explainer promises it
    adds up to.

    Unless the explainer gives its own total, that is the target's logit less its logit for a black image.
    """
    if not explainer.complete:
        raise NotApplicable("the explainer does not promise that its map adds up to a change in output")
    if explanation.total is None:
        removal = Removal(images, targets, passes, shared, "black", "logit")
        total = removal.intact - removal.emptied
    else:
        total = float(explanation.total)
    if total == 0:
        raise Undefined("the total is 0, so no error is relative to it")
    return [abs(float(explanation.additive().sum(dtype=torch.float64)) / total - 1)]


@metric(
    higher_is_better=False,
    family="axiomatic",
    source="Nguyen and Rodríguez Martínez (2020), On quantitative aspects of model interpretability",
    quantus="NonSensitivity",
    needs=("passes", "shared", "explanation"),
    bounds=(0, 1),
)
def non_sensitivity(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    maps: Tensor,
    *,
    passes: Passes,
    shared: Shared,
    explanation: Explanation,
    grid: Count = 10,
    threshold: Share = 0.01,
    fill: Fill = "mean",
    order: Literal["signed", "absolute"] = "signed",
    output: Output = "logit",
) -> list[float]:
    """The share of `grid` x `grid` patches that the map ignores though the model does not, or the reverse.

    The map ignores a patch whose attribution is at most `threshold` of the largest patch's, in magnitude.
    The model ignores one whose removal has at most `threshold` of the largest effect.
    """
    labels, worth = by_patch(explanation, grid, order)
    removal = Removal(images, targets, passes, shared, fill, output)
    effects = shared(
        ("non_sensitivity", grid, fill, output),
        lambda: np.abs(removal.intact - removal.without_parts(labels, np.eye(len(worth), dtype=bool))),
    )
    by_map, by_model = (values <= threshold * values.max() for values in (np.abs(worth), effects))
    return [float((by_map != by_model).mean())]


@metric(
    higher_is_better=False,
    family="axiomatic",
    source="Kindermans et al. (2017), The (un)reliability of saliency methods",
    quantus="InputInvariance",
    needs=("explain",),
    bounds=(0, None),
    caveat="A map that ignores the image scores 0, and an explainer's own sampling noise counts against it.",
)
def input_invariance(
    model: Prepared, images: Tensor, targets: Tensor, maps: Tensor, *, explain: Explain, shift: float = 0.1
) -> list[float]:
    """The relative change in the map when `shift` is added to every pixel and the model subtracts it again.

    ‖e′ − e‖₂ / ‖e‖₂. The two models compute the same, so their maps should be the same.
    """
    before = on_host(read(maps))[None]
    after = on_host(explain(images + shift, targets, model=shifted(model, shift)).maps)
    return (norms(after - before) / norms(before)).tolist()

"""SHAP's gradient explainer, also called expected gradients."""

import numpy as np
import torch
from torch import Tensor

from bench.core import Count, explainer
from bench.core.needs import Background
from bench.core.prepared import Prepared

from .gradients import batches, gradient


@explainer(
    family="gradient",
    needs=("rng", "background"),
    gradients=True,
    source="Erion et al. (2021), arXiv 1906.10670; shap.GradientExplainer",
)
def shap_gradient(
    model: Prepared,
    images: Tensor,
    targets: Tensor,
    *,
    rng: np.random.Generator,
    background: Background,
    samples: Count = 200,
) -> Tensor:
    """SHAP values from gradients at random points between the image and training images.

    The mean of (x − b) · ∇f(b + t (x − b)), over background images b and t uniform in 0..1. The draws are
    those of `shap_values(..., rseed=s)`, where s is the first draw of `rng`.
    """
    state = np.random.RandomState(rng.integers(2**32))
    rows, shares = zip(
        *((state.randint(len(background.images)), state.uniform()) for _ in range(samples)), strict=True
    )
    total = torch.zeros_like(images)
    for row, share in batches(model, torch.tensor(rows, device=images.device), images.new_tensor(shares)):
        starts = background.images[row]
        steps = images - starts
        points = starts.addcmul(steps, share.view(-1, 1, 1, 1))
        total += (steps * gradient(model.run, points, targets)).sum(0)
    return total / samples

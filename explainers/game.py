"""An image as a game whose players are its segments: what LIME, SHAP and ablation have in common."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bench.core import Explanation, Output
from bench.core.passes import Passes
from bench.core.removal import host_outputs


@dataclass(frozen=True)
class Game:
    passes: Passes
    image: Tensor
    """[C, H, W]"""
    segments: Tensor
    """[H, W]"""
    fill: Tensor
    """[C, H, W]: what an absent segment shows."""
    output: Output

    @property
    def players(self) -> int:
        return int(self.segments.max()) + 1

    def values(self, keep: np.ndarray) -> np.ndarray:
        """The model's outputs [M, classes] with only the segments in `keep` [M, S] present."""
        present = torch.as_tensor(keep, dtype=torch.bool, device=self.image.device)
        return host_outputs(self.passes.segments(self.image, self.segments, present, self.fill), self.output)

    def explanation(
        self, weights: np.ndarray, *, surrogate: np.ndarray | None = None, total: float | None = None
    ) -> Explanation:
        """Each segment painted with its one of `weights` [S]. `surrogate` is [classes]."""
        tensor = self.image.new_tensor
        return Explanation(
            tensor(weights)[self.segments][None],
            segments=self.segments[None],
            surrogate=None if surrogate is None else tensor(surrogate[None]),
            total=None if total is None else tensor([total]),
        )

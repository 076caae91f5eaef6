"""Several of a suite's models as one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from bench.core import BadInput, Count, model

Scores = Mapping[str, Mapping[str, float]]
"""Classification scores by member."""
_TANH = ("precision", "recall", "f1", "auc")
# Votes have no logits. A class that nobody votes for gets this probability, so that its logit is finite.
_NO_VOTES = 1e-6


@model(family="ensemble", source="Perera et al. (2024), doi 10.5220/0012575400003657")
def ensemble(
    *,
    members: list[str],
    fusion: Literal["hard", "soft", "max", "accuracy", "tanh_all", "tanh"] = "soft",
    select: Count | None = None,
) -> "Ensemble":
    """Fuses the suite's other models, by vote, mean probability, largest probability or a weighted mean.

    `accuracy` weighs a member by its accuracy, `tanh` by Σ tanh of its precision, recall, F1 and AUC, and
    `tanh_all` by that sum with accuracy too. `select` keeps that many members, the best by accuracy + AUC.
    """
    return Ensemble(members, fusion, select)


@dataclass(frozen=True)
class Ensemble:
    """How to choose, weigh and fuse members. The harness brings their scores, predictions and networks."""

    members: list[str]
    fusion: str
    select: int | None

    def weights(self, validation: Scores, cross_validation: Scores) -> dict[str, float]:
        """The chosen members' weights, which sum to 1. Cross-validation chooses, if all have had it."""
        chosen = self.members
        if self.select is not None:
            scores = cross_validation if set(chosen) <= set(cross_validation) else validation
            merit = {name: scores[name]["accuracy"] + scores[name]["auc"] for name in chosen}
            best = sorted(_known(merit), key=lambda name: -merit[name])[: self.select]
            chosen = [name for name in chosen if name in best]
        weights = _known({name: self._weight(validation[name]) for name in chosen})
        total = sum(weights.values())
        return {name: weight / total if total else 1 / len(chosen) for name, weight in weights.items()}

    def _weight(self, scores: Mapping[str, float]) -> float:
        if self.fusion == "accuracy":
            return scores["accuracy"]
        if self.fusion in ("tanh", "tanh_all"):
            names = _TANH if self.fusion == "tanh" else ("accuracy", *_TANH)
            return sum(math.tanh(scores[name]) for name in names)
        return 1.0

    def network(self, members: Sequence[nn.Module], weights: Sequence[float], leanings: Tensor) -> "Fused":
        return Fused(members, self.fusion, weights, leanings)


def _known(values: dict[str, float]) -> dict[str, float]:
    if not all(map(math.isfinite, values.values())):
        raise BadInput("choosing and weighing members needs validation images of more than one class")
    return values


class Fused(nn.Module):
    """Its logits are the logarithms of the fused probabilities.

    `leanings` [M, classes] is what each member adds to its logits before it votes: that is its threshold.
    """

    weights: Tensor
    leanings: Tensor

    def __init__(
        self, members: Sequence[nn.Module], fusion: str, weights: Sequence[float], leanings: Tensor
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.fusion = fusion
        self.differentiable = fusion != "hard"
        self.register_buffer("weights", torch.tensor(weights).view(-1, 1, 1))
        self.register_buffer("leanings", leanings[:, None])

    def forward(self, images: Tensor) -> Tensor:
        fused = self.fuse(torch.stack([member(images) for member in self.members]))
        return fused if self.differentiable else fused.clamp_min(math.log(_NO_VOTES))

    def fuse(self, logits: Tensor) -> Tensor:
        """The members' logits [M, N, classes] to log-probabilities [N, classes]."""
        if self.fusion == "hard":
            votes = nn.functional.one_hot((logits + self.leanings).argmax(2), self.leanings.shape[2])
            return votes.to(logits.dtype).mean(0).log()
        # In logarithms throughout, so that a confident member's gradients do not vanish.
        each = logits.log_softmax(2)
        fused = each.amax(0) if self.fusion == "max" else (each + self.weights.log()).logsumexp(0)
        return fused - fused.logsumexp(1, keepdim=True)

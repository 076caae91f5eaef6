"""The suite's `published:` section: a study's figures, to be shown beside the measured ones."""

from typing import Literal

from pydantic import Field

from bench.core import Settings

Column = Literal["accuracy", "precision", "recall", "f1", "auc"]
Figure = str | int | float
"""Shown as written, so quote it to keep its digits: ".0012 ± .0003"."""


class Published(Settings):
    source: str
    assumptions: list[str] = Field(default=[])
    """What the study leaves open and the suite had to choose, a sentence each."""
    leaderboard: dict[str, dict[str, dict[str, Figure]]] = Field(default={})
    """By metric, explainer and class, under the suite's names. The class `all` is every image."""
    classification: dict[str, dict[Column, Figure]] = Field(default={})
    """By model, under the suite's names. Shares are percentages, and AUC is in 0..1."""

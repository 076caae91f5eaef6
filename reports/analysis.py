"""What is worked out from a run, once, for all its tables, figures and sentences."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .leaderboard import Board, boards
from .overview import Overview, overview
from .run import Run
from .sheets import class_names


@dataclass(frozen=True)
class Gap:
    """The images of one model, metric and explainer that have one status other than `ok`."""

    explainer: str
    status: str
    labels: dict[str, int]
    cause: str

    @property
    def count(self) -> int:
        return sum(self.labels.values())


@dataclass(frozen=True)
class Analysis:
    run: Run

    @cached_property
    def boards(self) -> list[list[Board]]:
        return boards(self.run)

    @cached_property
    def models(self) -> list[str]:
        """Those that have scores."""
        return list(dict.fromkeys(by_class[0].sheet.model for by_class in self.boards))

    def boards_of(self, model: str) -> list[list[Board]]:
        return [by_class for by_class in self.boards if by_class[0].sheet.model == model]

    @cached_property
    def overviews(self) -> dict[str, Overview]:
        names = class_names(self.run)
        return {
            model: overview([by_class[0].sheet for by_class in self.boards_of(model)], names)
            for model in self.models
        }

    @cached_property
    def gaps(self) -> dict[tuple[str, str], list[Gap]]:
        """By model and metric."""
        scores = self.run.scores
        keys = ["model", "metric", "explainer", "status", "label", "detail"]
        counts = scores.loc[scores["status"] != "ok", keys].fillna("").value_counts()
        parts: dict[tuple[str, ...], list[tuple[str, str, int]]] = defaultdict(list)
        for (*key, label, detail), count in counts[counts > 0].items():
            parts[tuple(key)].append((label, detail, count))
        found = defaultdict(list)
        for (model, metric, explainer, status), rows in sorted(parts.items()):
            labels: dict[str, int] = defaultdict(int)
            for label, _, count in sorted(rows):
                labels[label] += count
            others = " (and other causes)" if len({detail for _, detail, _ in rows}) > 1 else ""
            found[model, metric].append(Gap(explainer, status, dict(labels), rows[0][1][:300] + others))
        return dict(found)

    @cached_property
    def costs(self) -> pd.DataFrame:
        """Mean `seconds` and `passes` for one image, indexed by model and explainer."""
        manifest = self.run.manifest
        costs = self.run.table("costs").astype({"seconds": float, "passes": float})
        means = costs.groupby(["model", "explainer"])[["seconds", "passes"]].mean()
        return means.reindex(pd.MultiIndex.from_product([list(manifest.models), list(manifest.explainers)]))

    @cached_property
    def finished(self) -> int:
        return self.run.scores["image"].nunique()

    def names(self, chosen: np.ndarray) -> list[str]:
        """Of the explainers where `chosen` [E] is true."""
        return [name for name, on in zip(self.run.manifest.explainers, chosen, strict=True) if on]

    def titled(self, title: str, model: str) -> str:
        """`title`, with the model where there are several."""
        return f"{title} · {model}" if len(self.models) > 1 else title

"""Leaderboards: each explainer's mean, interval and rank, for each model, metric and class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .ranking import MOST_MISSING, Ranking, pairs_of, rank
from .run import Run
from .sheets import ALL, BY_DEFINITION, OK, STATUSES, Sheet, class_names, sheets
from .statistics import Estimate, differences, estimate, interval

FEW_GROUPS = 10
COLUMNS = [
    *("model", "metric", "class", "explainer", "n", "mean", "std", "ci_low", "ci_high", "rank"),
    *("groups", "few_groups", "control", "beats_random", "beats_controls", "not_ranked"),
    *STATUSES[1:],
]
PAIR_COLUMNS = [
    *("model", "metric", "class", "explainer", "other", "n", "groups"),
    *("difference", "ci_low", "ci_high", "p_adjusted", "better"),
]


@dataclass(frozen=True)
class Board:
    """One model and metric, on one class or other part of the images. Arrays are [E] unless noted."""

    part: str
    sheet: Sheet
    scores: Estimate
    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray
    """[statuses, E] images."""
    not_ranked: np.ndarray
    """The reason, or empty text."""
    gaps: Estimate
    """[P] the paired differences."""
    ranking: Ranking

    @property
    def few_groups(self) -> bool:
        return len(np.unique(self.sheet.groups)) < FEW_GROUPS


def board(sheet: Sheet, part: str = ALL) -> Board:
    measured, inflation = sheet.measured, sheet.inflation()
    counts = np.stack([(sheet.status == status).sum(1) for status in range(len(STATUSES))])
    assumed = (counts[OK] == 0) & (counts[BY_DEFINITION] > 0)
    scores = estimate(np.where(assumed[:, None], sheet.values, measured), sheet.groups, inflation=inflation)
    low, high = np.where(assumed, np.nan, interval(scores, sheet.bounds, sheet.binary))

    scorable = (sheet.status == OK).any(0).sum()
    reasons = {
        "control": sheet.controls,
        "by definition": assumed,
        "no value": counts[OK] == 0,
        "unranked metric": np.full(len(assumed), not sheet.declaration.ranked),
        "too many missing": scorable - counts[OK] > MOST_MISSING * scorable,
    }
    not_ranked = np.select(list(reasons.values()), list(reasons), "")

    first, second = pairs_of(sheet.controls)
    paired = differences(measured[first], measured[second])
    gaps = estimate(paired, sheet.groups, inflation=np.maximum(inflation[first], inflation[second]))
    ranking = rank(gaps, sheet.direction, sheet.controls, not_ranked == "", sheet.binary)
    return Board(part, sheet, scores, low, high, counts, not_ranked, gaps, ranking)


def boards(run: Run) -> list[list[Board]]:
    """For each model and metric: the board of all images, then that of each class that has any."""
    names = class_names(run)
    return [
        [board(sheet), *(board(sheet.only(sheet.labels == k), names[k]) for k in np.unique(sheet.labels))]
        for sheet in sheets(run)
    ]


def leaderboard(run: Run) -> pd.DataFrame:
    """A row for each model, metric, class and explainer. docs/statistics.md explains the columns."""
    return leaderboard_of(run, boards(run))


def leaderboard_of(run: Run, found: list[list[Board]]) -> pd.DataFrame:
    random = random_controls(run)

    def columns(one: Board) -> dict[str, Any]:
        ranking = one.ranking
        return {
            "explainer": one.sheet.explainers,
            "n": one.scores.n,
            "mean": one.scores.mean,
            "std": one.scores.std,
            "ci_low": one.low,
            "ci_high": one.high,
            "rank": ranking.ranks,
            "groups": one.scores.groups,
            "few_groups": one.scores.groups < FEW_GROUPS,
            "control": one.sheet.controls,
            "beats_random": _beats(ranking, random),
            "beats_controls": _beats(ranking, one.sheet.controls),
            "not_ranked": one.not_ranked,
            **dict(zip(STATUSES[1:], one.counts[1:], strict=True)),
        }

    kinds = {"rank": "Int64", "beats_random": "boolean", "beats_controls": "boolean"}
    return _frame(found, columns, COLUMNS).astype(kinds)


def pairs(found: list[list[Board]]) -> pd.DataFrame:
    """A row for each pair that has an image in common: `explainer` minus `other`, on those images."""

    def columns(one: Board) -> dict[str, Any]:
        names = np.array(one.sheet.explainers, dtype=object)
        first, second = pairs_of(one.sheet.controls)
        floor, ceiling = one.sheet.bounds
        span = (None, None) if floor is None or ceiling is None else (floor - ceiling, ceiling - floor)
        low, high = interval(one.gaps, span)
        beats = one.ranking.beats
        return {
            "explainer": names[first],
            "other": names[second],
            "n": one.gaps.n,
            "groups": one.gaps.groups,
            "difference": one.gaps.mean,
            "ci_low": low,
            "ci_high": high,
            "p_adjusted": one.ranking.adjusted,
            "better": np.where(
                beats[first, second], names[first], np.where(beats[second, first], names[second], "")
            ),
        }

    frame = _frame(found, columns, PAIR_COLUMNS)
    return frame[frame["n"] > 0].reset_index(drop=True)


def random_controls(run: Run) -> np.ndarray:
    """[E] bool: the `random` control, under whatever name the suite gave it."""
    declarations = [entry.declaration for entry in run.manifest.explainers.values()]
    return np.array([one.control and one.name == "random" for one in declarations], dtype=bool)


def _beats(ranking: Ranking, chosen: np.ndarray) -> np.ndarray:
    """[E] 1 if it beat all the `chosen` controls that it met, 0 if not, and NaN if it met none."""
    met = ranking.ranked & ranking.compared[:, chosen].any(1)
    return np.where(met, ~ranking.doubted(chosen), np.nan)


def _frame(
    found: list[list[Board]], columns: Callable[[Board], dict[str, Any]], names: Sequence[str]
) -> pd.DataFrame:
    flat = [one for by_class in found for one in by_class]
    if not flat:
        return pd.DataFrame(columns=names)
    parts = [columns(one) for one in flat]
    keys = np.array([(one.sheet.model, one.sheet.metric, one.part) for one in flat], dtype=object)
    data = dict(zip(names, keys.repeat(len(parts[0]["n"]), axis=0).T, strict=False))
    return pd.DataFrame(data | {name: np.concatenate([part[name] for part in parts]) for name in names[3:]})

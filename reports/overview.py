"""Ranks by family of metrics.

Metrics have no common unit, so a family counts contests: one for each pair of explainers, metric and image.
"""

from dataclasses import dataclass

import numpy as np

from .ranking import MOST_MISSING, Ranking, pairs_of, rank
from .sheets import FAILED, OK, UNDEFINED, Sheet
from .statistics import differences, estimate

FAITHFULNESS = "faithfulness"


@dataclass(frozen=True)
class Contest:
    wins: np.ndarray
    """[E] the share of its contests that each explainer won, a draw counting half. NaN without any."""
    ranking: Ranking

    @property
    def first(self) -> np.ndarray:
        return self.ranking.ranks == 1

    @property
    def leaders(self) -> np.ndarray:
        return self.first & self.ranking.beats_controls


@dataclass(frozen=True)
class Overview:
    """One model."""

    families: dict[str, Contest]
    classes: dict[str, Contest]
    """Faithfulness within each class."""


def overview(sheets: list[Sheet], class_names: list[str]) -> Overview:
    """From the sheets of one model. Faithfulness comes first."""
    families: dict[str, list[Sheet]] = {}
    for sheet in sorted(sheets, key=lambda sheet: sheet.declaration.family != FAITHFULNESS):
        if sheet.declaration.ranked and (sheet.status[~sheet.controls] == OK).any():
            families.setdefault(sheet.declaration.family, []).append(sheet)
    contests = {family: contest(members) for family, members in families.items()}
    # A family that only one explainer can enter, as with a lone surrogate, holds no contest.
    contests = {family: one for family, one in contests.items() if not np.isnan(one.wins).all()}
    labels = np.unique(sheets[0].labels) if FAITHFULNESS in contests else ()
    classes = {
        class_names[k]: contest([sheet.only(sheet.labels == k) for sheet in families[FAITHFULNESS]])
        for k in labels
    }
    return Overview(contests, classes)


@np.errstate(invalid="ignore")
def contest(sheets: list[Sheet]) -> Contest:
    """Rank by the contests on these sheets, with every class weighted equally."""
    any_sheet = sheets[0]
    explainers, images = any_sheet.status.shape
    lead, played = np.zeros((2, explainers, explainers, images))
    due, lacking = np.zeros((2, explainers))
    for sheet in sheets:
        scored = sheet.status == OK
        entered = np.isin(sheet.status, (OK, UNDEFINED, FAILED)).sum(1) > 0
        # Having no value loses to having one, so that nothing is gained by failing.
        gaps = differences(sheet.measured[:, None], sheet.measured) * sheet.direction
        outcome = np.where(np.isnan(gaps), 1.0 * scored[:, None] - scored, np.sign(gaps))
        held = (entered[:, None] & entered & ~np.eye(explainers, dtype=bool))[..., None]
        held = held & (scored[:, None] | scored)
        lead += outcome * held
        played += held
        due += entered * scored.any(0).sum()
        lacking += entered * (scored.any(0) & ~scored).sum(1)

    weights = 1 / np.bincount(any_sheet.labels)[any_sheet.labels]
    wins = (1 + (lead @ weights).sum(1) / (played @ weights).sum(1)) / 2
    first, second = pairs_of(any_sheet.controls)
    inflation = np.max([sheet.inflation() for sheet in sheets], axis=0)
    leads = lead[first, second] / played[first, second]
    found = estimate(leads, any_sheet.groups, weights, np.maximum(inflation[first], inflation[second]))
    ranked = ~any_sheet.controls & (due > 0) & (lacking <= MOST_MISSING * due)
    return Contest(wins, rank(found, 1, any_sheet.controls, ranked, discrete=True))

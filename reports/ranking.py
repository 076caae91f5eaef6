"""From paired comparisons to ranks, and to what they say about the controls."""

from dataclasses import dataclass

import numpy as np

from .statistics import ALPHA, Estimate, holm, p_value

MOST_MISSING = 0.1


def pairs_of(controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[P], [P]: the positions of each two explainers, and of each explainer with each control after it."""
    first, second = np.triu_indices(len(controls), 1)
    swap = controls[first]
    keep = ~(swap & controls[second])
    return np.where(swap, second, first)[keep], np.where(swap, first, second)[keep]


@dataclass(frozen=True)
class Ranking:
    """E explainers, and the P pairs of `pairs_of`."""

    controls: np.ndarray
    ranked: np.ndarray
    """[E] bool."""
    adjusted: np.ndarray
    """[P] p-values, NaN for a pair that was not tested."""
    compared: np.ndarray
    """[E, E] bool: both could take part, and they have an image in common."""
    beats: np.ndarray
    """[E, E] bool: the row is significantly better than the column."""

    @property
    def ranks(self) -> np.ndarray:
        """[E] 1 plus the number of ranked explainers that are significantly better; NaN if not ranked."""
        return np.where(self.ranked, 1 + self.beats[self.ranked].sum(0), np.nan)

    @property
    def ahead(self) -> np.ndarray:
        """[E] bool: it ranks first, and not all do."""
        return (self.ranks == 1) & (self.ranks > 1).any()

    def doubted(self, controls: np.ndarray) -> np.ndarray:
        """[E] bool: it is ranked, and met one of these `controls` [E] without being shown to be better."""
        return self.ranked & (self.compared & ~self.beats)[:, controls].any(1)

    @property
    def beats_controls(self) -> np.ndarray:
        """[E] bool: it met at least one control, and beat every one that it met."""
        return self.ranked & self.beats[:, self.controls].any(1) & ~self.doubted(self.controls)

    @property
    def winning_controls(self) -> np.ndarray:
        """[E] bool: a control that is significantly better than every ranked explainer."""
        return self.controls & self.ranked.any() & self.beats[:, self.ranked].all(1)


def rank(gaps: Estimate, direction: int, controls: np.ndarray, ranked: np.ndarray, discrete: bool) -> Ranking:
    """Rank the explainers marked in `ranked` [E] by `gaps` [P], first minus second of each pair.

    Pairs of explainers and pairs with a control are corrected apart, so adding a control moves no rank.
    """
    first, second = pairs_of(controls)
    met = ranked[first] & (ranked | controls)[second] & (gaps.n > 0)
    p = np.where(met, p_value(gaps, discrete), np.nan)
    adjusted = np.full(len(p), np.nan)
    for family in (controls[second], ~controls[second]):
        adjusted[family] = holm(p[family])

    compared, beats = np.zeros((2, len(controls), len(controls)), dtype=bool)
    compared[first, second] = compared[second, first] = met
    beats[first, second] = (adjusted < ALPHA) & (gaps.mean * direction > 0)
    beats[second, first] = (adjusted < ALPHA) & (gaps.mean * direction < 0)
    return Ranking(controls, ranked, adjusted, compared, beats)

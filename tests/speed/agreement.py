"""How close the results of `bench` and the peer script must be."""

import numpy as np

SAME = 0.999
"""The correlation between maps of a deterministic method. A change of memory layout flips a few ReLUs."""
SAMPLED = 0.8
"""The correlation between maps of a method that draws, on different draws."""
SHARES = {"deletion", "insertion", "irof", "faithfulness_correlation", "infidelity", "relevance_rank"}
"""Scores within −1..1 that can be near 0."""


def correlation(ours, theirs):
    """The mean over images, for maps [N, H, W]. Two constant maps agree."""
    pairs = zip(np.reshape(ours, (len(ours), -1)), np.reshape(theirs, (len(theirs), -1)), strict=True)
    return float(np.mean([np.corrcoef(a, b)[0, 1] if np.ptp(a) or np.ptp(b) else 1 for a, b in pairs]))


def gap(metric, ours, theirs):
    """The mean difference between scores [N], where `bench` has one: relative, but for `SHARES`."""
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    scale = 1 if metric in SHARES else np.maximum(np.maximum(abs(ours), abs(theirs)), 1e-12)
    gaps = (abs(ours - theirs) / scale)[~np.isnan(ours)]
    return float(gaps.mean()) if len(gaps) else 0.0

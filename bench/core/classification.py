"""How well a model classifies. NumPy only, because ensembles and reports both use it."""

from collections.abc import Sequence

import numpy as np

SCORES = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc")

_POSITIVE = {
    "melanoma",
    "mel",
    "malignant",
    "cancer",
    "tumour",
    "tumor",
    "abnormal",
    "positive",
    "yes",
    "true",
    "1",
}
_NEGATIVE = {"other", "rest", "benign", "nv", "nevus", "normal", "healthy", "negative", "no", "false", "0"}


def positive_class(classes: Sequence[str]) -> int:
    """Which of two classes is the one to detect.

    It is the second, unless the first has a name like `melanoma` or the second a name like `other`.
    """
    first, second = ((name.lower() in _POSITIVE) - (name.lower() in _NEGATIVE) for name in classes)
    return 0 if first > second else 1


def confusion(labels: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """[count, count] images by label (rows) and predicted class (columns). Both are class positions."""
    return np.bincount(labels * count + predicted, minlength=count * count).reshape(count, count)


def recall_by_class(labels: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """[count] shares of each class's images that are predicted right; NaN for a class without images."""
    matrix = confusion(labels, predicted, count)
    return _ratio(matrix.diagonal(), matrix.sum(1), np.nan)


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a `positive` [N] image scores above another, a tie counting half. NaN without both."""
    others = np.sort(scores[~positive])
    if not 0 < len(others) < len(scores):
        return np.nan
    below, not_above = (np.searchsorted(others, scores[positive], side) for side in ("left", "right"))
    return float((below + not_above).mean() / 2 / len(others))


def classification_scores(
    labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]
) -> dict[str, float]:
    """`SCORES`, in 0..1, from class positions [N] and `probabilities` [N, classes]; NaN where none exists.

    With two classes, precision, recall, F1 and AUC are those of `positive_class`. With more, they are means
    over the classes that have images, each against the rest. A class never predicted has precision 0.
    """
    if not len(labels):
        return dict.fromkeys(SCORES, np.nan)
    matrix = confusion(labels, predicted, len(classes))
    right, actual, called = matrix.diagonal(), matrix.sum(1), matrix.sum(0)
    recall = _ratio(right, actual, np.nan)
    scored = [positive_class(classes)] if len(classes) == 2 else np.flatnonzero(actual)
    return {
        "accuracy": float(right.sum() / len(labels)),
        "balanced_accuracy": float(np.nanmean(recall)),
        "precision": float(_ratio(right, called, 0)[scored].mean()),
        "recall": float(recall[scored].mean()),
        "f1": float(_ratio(2 * right, actual + called, 0)[scored].mean()),
        "auc": float(np.mean([auc(labels == k, probabilities[:, k]) for k in scored])),
    }


def _ratio(part: np.ndarray, whole: np.ndarray, empty: float) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(part), empty, dtype=float), where=whole > 0)

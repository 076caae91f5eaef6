"""From whatever a metric returned or raised to `Score`s."""

import math
import re
from typing import Any, get_args

from bench.core import NotApplicable, Score, Undefined
from bench.core.outputs import Status

_LONGEST_DETAIL = 500


def score_of_error(error: BaseException) -> Score:
    if isinstance(error, NotApplicable):
        return Score(status="not_applicable", detail=str(error))
    if isinstance(error, Undefined):
        return Score(status="undefined", detail=str(error))
    # Run folders get committed and passed on, so a path keeps only its last part.
    cause = re.sub(r"(?<![\w.:/])(?:/[^/\s'\"]+)+/(?=[^/\s])", "", f"{type(error).__name__}: {error}")
    return Score(status="failed", detail=cause[:_LONGEST_DETAIL].encode(errors="replace").decode())


def as_scores(returned: Any, count: int) -> list[Score]:
    """One score for each of `count` images, from a sequence, array or tensor of numbers or scores."""
    values = returned.flatten().tolist() if hasattr(returned, "flatten") else returned
    values = list(values) if hasattr(values, "__iter__") and not isinstance(values, str | dict) else [values]
    if len(values) != count:
        raise ValueError(f"the metric returned {len(values)} values for {count} images")
    return [_checked(value if isinstance(value, Score) else Score(value)) for value in values]


def _checked(score: Score) -> Score:
    if score.status not in get_args(Status):
        raise ValueError(f"the metric returned the status {score.status!r}")
    if score.status not in ("ok", "by_definition"):
        return Score(None, score.status, str(score.detail))
    if score.value is None or not math.isfinite(value := float(score.value)):
        return Score(status="failed", detail=f"the metric returned {score.value}")
    curve = None if score.curve is None else [float(point) for point in score.curve]
    return Score(
        value, score.status, str(score.detail), curve, None if score.partner is None else str(score.partner)
    )

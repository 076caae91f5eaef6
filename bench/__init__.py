"""explanation-bench: which explanation method to trust for an image classifier, class by class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import Results, evaluate, run
    from .core import BadInput, Explanation, NotApplicable, Score, Undefined, explainer, metric

__all__ = [
    "BadInput",
    "Explanation",
    "NotApplicable",
    "Results",
    "Score",
    "Undefined",
    "evaluate",
    "explainer",
    "metric",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(
        import_module(".api" if name in ("Results", "evaluate", "run") else ".core", __name__), name
    )

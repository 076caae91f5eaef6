"""What every data set, model, explainer and metric builds on. Importing it loads no torch or NumPy."""

from .declare import Declaration, dataset, explainer, metric, model
from .errors import BadInput, NotApplicable, Undefined
from .outputs import Explanation, Score
from .settings import Count, Fill, Output, Positive, Settings, Share, SuitePath

__all__ = [
    "BadInput",
    "Count",
    "Declaration",
    "Explanation",
    "Fill",
    "NotApplicable",
    "Output",
    "Positive",
    "Score",
    "Settings",
    "Share",
    "SuitePath",
    "Undefined",
    "dataset",
    "explainer",
    "metric",
    "model",
]

"""The one door to Quantus, for the metrics that it computes from a map and a mask alone."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np


class _DeferredOpenCV(ModuleType):
    """Stands in for `cv2` until one of its functions is used."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get("cv2") is self:
            raise AttributeError(name)
        return getattr(import_module("cv2"), name)


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        yield


@cache
def library() -> ModuleType:
    """Quantus, imported on first use, because that takes seconds.

    It imports OpenCV for perturbations that no metric here uses, and OpenCV cannot load without libGL.
    """
    deferred = _DeferredOpenCV("cv2")
    sys.modules.setdefault("cv2", deferred)
    try:
        with _quiet():
            return import_module("quantus")
    finally:
        if sys.modules["cv2"] is deferred:
            del sys.modules["cv2"]


def quantus_score(name: str, values: np.ndarray, mask: np.ndarray | None = None, **settings: Any) -> float:
    """What the Quantus class `name` gives for one map [H, W], taken as it is, and its mask [H, W].

    This calls `evaluate_batch`, the formula itself. Calling the class would first reject constant and
    all-negative maps, which have scores.
    """
    batch = values.astype(np.float64)[None, None]
    masks = None if mask is None else mask[None, None]
    with _quiet():
        scorer = getattr(library(), name)(disable_warnings=True, **settings)
        # These formulas read only the shape of the images.
        return float(scorer.evaluate_batch(x_batch=batch, a_batch=batch, s_batch=masks)[0])

"""Importing Quantus, which the metrics are tested and timed against."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any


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

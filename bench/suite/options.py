"""An entry's options: the keyword parameters of its function."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from bench.core import Declaration, SuitePath

REQUIRED = inspect.Parameter.empty


def given_by_harness(declaration: Declaration) -> tuple[str, ...]:
    """The positional arguments of every call."""
    if declaration.kind == "metric":
        return ("members",) if declaration.scope == "set" else ("model", "images", "targets", "maps")
    return ("model", "images", "targets") if declaration.kind == "explainer" else ()


def options_of(function: Callable[..., Any], declaration: Declaration) -> dict[str, inspect.Parameter]:
    """By name, with annotations as types. Raises `TypeError` if the harness could not call the function."""
    signature = inspect.signature(function)
    given = given_by_harness(declaration)
    taken = signature.bind_partial(*given, **dict.fromkeys(declaration.needs)).arguments
    names = getattr(inspect.unwrap(function), "__globals__", {})
    return {
        name: parameter.replace(annotation=_as_type(parameter.annotation, names))
        for name, parameter in signature.parameters.items()
        if name not in taken and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def takes_any_option(function: Callable[..., Any]) -> bool:
    return any(p.kind == p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())


def _as_type(annotation: Any, names: dict[str, Any]) -> Any:
    if isinstance(annotation, str):
        # A plug-in may annotate with names that it imports only for type checkers.
        with suppress(NameError, SyntaxError, AttributeError):
            annotation = eval(annotation, names)
    if annotation is REQUIRED or isinstance(annotation, str):
        return Any
    return _with_suite_paths(annotation)


def _with_suite_paths(annotation: Any) -> Any:
    """`annotation`, with `SuitePath` for each `Path` in it."""
    origin, before = get_origin(annotation), get_args(annotation)
    if origin is not Annotated and (after := tuple(map(_with_suite_paths, before))) != before:
        return (Union if origin is UnionType else origin)[after]
    return SuitePath if annotation is Path else annotation

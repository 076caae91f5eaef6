"""Checking part of a suite against a type, with errors in the user's terms."""

import re
from collections.abc import Iterator
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from bench.core.errors import BadInput, suggestion

from .document import Document, Keys


def checked(document: Document, keys: Keys, value: Any, adapter: TypeAdapter[Any]) -> Any:
    """`value`, which stands at `keys`, as the adapter's type."""
    try:
        return adapter.validate_python(value, context={"folder": document.folder})
    except ValidationError as failure:
        errors = [(_keys_in(value, error), error) for error in failure.errors()]

    for inner, error in errors:
        spelling = document.spellings.get(keys + inner)
        if error["type"] in ("string_type", "path_type") and spelling and not isinstance(error["input"], str):
            root: Any = [deepcopy(value)]
            *around, last = (0, *inner)
            reduce(getitem, around, root)[last] = spelling
            return checked(document, keys, root[0], adapter)

    # A union fails once for each of its choices. The one that got furthest is the one that was meant,
    # and a misspelt key explains a missing one.
    inner, _ = max(errors, key=lambda found: (found[1]["type"] == "extra_forbidden", len(found[0])))
    here = [error for at, error in errors if at == inner]
    raise _explained(document, keys + inner, here, adapter)


def _keys_in(value: Any, error: ErrorDetails) -> Keys:
    """An error's location, without the labels that pydantic adds for the choices of a union."""
    keys: Keys = ()
    for part in error["loc"]:
        if (isinstance(value, dict) and part in value) or (
            isinstance(value, list) and part in range(len(value))
        ):
            keys, value = (*keys, part), value[part]  # type: ignore[index]
    return keys


def _explained(
    document: Document, keys: Keys, errors: list[ErrorDetails], adapter: TypeAdapter[Any]
) -> BadInput:
    first = errors[0]
    name = ".".join(map(str, keys)) or "the suite"
    if first["type"] == "extra_forbidden":
        valid = _fields_at(adapter.json_schema(), first["loc"][:-1])
        return document.error(keys, f"unknown key {keys[-1]!r}{suggestion(str(keys[-1]), valid)}")
    if first["type"] == "missing":
        return document.error(keys, f"{name} needs {first['loc'][-1]!r}")
    # A rule of our own says more than the type errors of the other choices.
    errors = [error for error in errors if error["type"] == "value_error"] or errors
    wanted = dict.fromkeys(re.sub("^(Value error, |Input should be )", "", error["msg"]) for error in errors)
    if not errors[0]["msg"].startswith("Input should be "):
        return document.error(keys, f"{name}: {'; '.join(wanted)}")
    words = re.findall(
        "'([^']+)'", " ".join(error["msg"] for error in errors if error["type"] == "literal_error")
    )
    hint = suggestion(first["input"], words) if isinstance(first["input"], str) else ""
    return document.error(keys, f"{name} should be {', or '.join(wanted)}, not {first['input']!r:.80}{hint}")


def _fields_at(schema: dict[str, Any], location: Keys) -> list[str]:
    """The keys that a JSON Schema allows in the mapping at `location`."""

    def choices(part: Any) -> Iterator[dict[str, Any]]:
        if isinstance(part, dict):
            part = schema["$defs"][part["$ref"].rpartition("/")[2]] if "$ref" in part else part
            yield part
            for inner in (
                *part.get("anyOf", ()),
                *part.get("oneOf", ()),
                part.get("items"),
                part.get("additionalProperties"),
            ):
                yield from choices(inner)

    parts = list(choices(schema))
    for key in location:
        parts = [found for part in parts for found in choices(part.get("properties", {}).get(key))] or parts
    return [name for part in parts for name in part.get("properties", ())]

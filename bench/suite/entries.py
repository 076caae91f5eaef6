"""From an entry as written (a name, a mapping or a function) to an `Entry`."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, is_dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic import ConfigDict, TypeAdapter

from bench import catalogue
from bench.core import BadInput, Settings, SuitePath
from bench.core.declare import Declaration, Kind, declaration_of
from bench.core.digest import digest
from bench.core.entry import Entry, plain
from bench.core.errors import suggestion
from bench.plugins import Locator, locate

from .checking import checked
from .document import Document, Keys
from .options import REQUIRED, given_by_harness, options_of, takes_any_option


class Heading(Settings):
    """The keys that every entry may have."""

    name: str | None = None
    depends: list[SuitePath] | SuitePath = []  # noqa: RUF012


@dataclass(frozen=True)
class _Found:
    entry: Entry
    """With no options yet."""
    signature: Callable[..., Any]
    variant: str | None = None


def read_entry(
    document: Document, keys: Keys, written: Any, kind: Kind, reserved: Collection[str] = ()
) -> Entry:
    """`reserved` keys belong to the section, such as a model's `weights`, and are left to the caller."""
    written = written if isinstance(written, dict) else {"use": written}
    use = written.get("use")
    if not (isinstance(use, str) or callable(use)):
        raise document.error(
            keys, f"each {kind} entry is a name, or a mapping with `use`, such as {{use: NAME}}"
        )
    try:
        found = _find(use, kind, document.folder) if isinstance(use, str) else _live(use, kind)
    except BadInput as error:
        raise document.error((*keys, "use"), error) from error

    common = {key: written[key] for key in Heading.model_fields if key in written}
    heading = checked(document, keys, common, TypeAdapter(Heading))
    given = {key: value for key, value in written.items() if key not in {"use", *common, *reserved}}
    options = _options(document, keys, found, given, [*Heading.model_fields, *reserved])
    read = [heading.depends, [] if kind == "data" else [options[key] for key in given]]
    depends = tuple(leaf for leaf in _leaves(read) if isinstance(leaf, Path))
    if missing := [path for path in depends if not path.exists()]:
        raise document.error(keys, f"{found.entry.name} reads {missing[0]}, which does not exist")
    entry = replace(
        found.entry,
        name=heading.name or found.entry.name,
        options=options,
        code=_code(found.entry, given, options),
        depends=depends,
        where=document.where(keys),
    )
    if entry.declaration.check:
        try:
            getattr(import_module(entry.load().__module__), entry.declaration.check)(**options)
        except BadInput as error:
            raise document.error(keys, error) from error
    return entry


def entry_of(written: Any, kind: Kind, folder: Path | None = None) -> Entry:
    """An entry that no suite file holds."""
    return read_entry(Document(None, kind, folder or Path.cwd()), (), written, kind)


def _find(use: str, kind: Kind, folder: Path) -> _Found:
    builtins = catalogue.builtins(kind)
    prefixes = {name: builtin for name, builtin in builtins.items() if builtin.declaration.prefix}
    named = {
        name: builtin for name, builtin in builtins.items() if name not in prefixes
    } | catalogue.quantus_names(kind)
    head, colon, variant = use.partition(":")
    if builtin := named.get(use) or (prefixes.get(head) if variant else None):
        load = Locator(builtin.module, builtin.stub.__name__)
        code = builtin.code()
        entry = Entry(use, use, builtin.declaration, {}, load, builtin=True, code=code)
        return _Found(entry, builtin.stub, variant if builtin.declaration.prefix else None)

    registered = {} if colon else catalogue.registered(kind)
    if head in prefixes:
        raise BadInput(f"write it as {head}:NAME")
    if use.endswith(".py"):
        raise BadInput(f"name the function too, as {use}:FUNCTION")
    if use not in registered and (not colon or (head, kind) == ("quantus", "metric")):
        raise BadInput(f"unknown {kind} {use!r}{suggestion(use, [*named, *registered])}")
    locator, sources = locate(registered.get(use, use), folder)
    function = locator()
    name = use if use in registered else locator.attribute.rpartition(".")[2]
    declaration = _declaration(function, kind)
    code = digest(locator.attribute, sources.digest)
    return _Found(
        Entry(name, use, declaration, {}, locator, builtin=False, code=code, files=sources.files), function
    )


def _live(function: Callable[..., Any], kind: Kind) -> _Found:
    """A function handed over in Python. What it closes over is unknown, so nothing stored can match it."""
    declaration = _declaration(function, kind)
    name = declaration.name
    return _Found(
        Entry(name, name, declaration, {}, lambda: function, builtin=False, code=uuid4().hex), function
    )


def _declaration(function: Callable[..., Any], kind: Kind) -> Declaration:
    declaration = getattr(function, "declaration", None)
    if not isinstance(declaration, Declaration):
        declaration = declaration_of(function, kind)
        if kind == "metric":
            raise BadInput(
                f"say which way {declaration.name} points, with @bench.metric(higher_is_better=...)"
            )
    if declaration.kind != kind:
        raise BadInput(
            f"{declaration.name} is declared as a {declaration.kind}, and is used here as a {kind}"
        )
    return declaration


def _options(
    document: Document, keys: Keys, found: _Found, given: dict[str, Any], others: list[str]
) -> dict[str, Any]:
    entry = found.entry
    try:
        parameters = options_of(found.signature, entry.declaration)
    except TypeError as error:
        wanted = ", ".join((*given_by_harness(entry.declaration), *entry.declaration.needs))
        raise document.error(keys, f"{entry.use} must take the arguments ({wanted})") from error

    options = {name: p.default for name, p in parameters.items() if p.default is not REQUIRED}
    if found.variant is not None:
        options["variant"] = found.variant
    for name, value in given.items():
        if name in parameters:
            # A plug-in's annotations were not written for YAML: a list may stand for its tuple.
            adapter = _adapter(parameters[name].annotation, strict=entry.builtin)
            options[name] = checked(document, (*keys, name), value, adapter)
        elif takes_any_option(found.signature):
            options[name] = value
        else:
            hint = suggestion(name, [*parameters, *others])
            raise document.error((*keys, name), f"{entry.use} has no option {name!r}{hint}")
    if missing := [name for name in parameters if name not in options]:
        name = missing[0]
        clash = f", but `{name}` is a key of the suite's own. Rename that parameter" if name in others else ""
        raise document.error(keys, f"{entry.use} needs the option {name!r}{clash}")
    return options


def _adapter(annotation: Any, strict: bool) -> TypeAdapter[Any]:
    # A data class or a pydantic model brings its own configuration, and refuses another.
    own = is_dataclass(annotation) or hasattr(annotation, "model_config")
    config = ConfigDict(strict=strict, arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(annotation, config=None if own else config)


def _code(entry: Entry, given: dict[str, Any], options: dict[str, Any]) -> str:
    """Keys hold options as JSON, which knows an enum or a set only by its type. Those count as written."""
    opaque = {
        name: value
        for name, value in given.items()
        if not all(isinstance(leaf, str | int | float | Path | None) for leaf in _leaves(options[name]))
    }
    return digest(entry.code, plain(opaque)) if opaque else entry.code


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value

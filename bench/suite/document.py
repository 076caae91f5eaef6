"""A suite's YAML as plain values that remember where they were written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError, events, nodes

from bench.core.errors import BadInput, suggestion

MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 50_000
"""Counted with aliases expanded."""

Keys = tuple[str | int, ...]
_TAG = "tag:yaml.org,2002:"


@dataclass
class Document:
    data: Any
    source: str
    folder: Path = field(default_factory=Path.cwd)
    """What its paths are relative to."""
    places: dict[Keys, str] = field(default_factory=dict)
    spellings: dict[Keys, str] = field(default_factory=dict)
    """Scalars as they were typed: `01` is the number 1, unless text is wanted there."""

    def where(self, keys: Keys) -> str:
        """`suite.yaml:12` for the value at `keys`, or for the nearest one around it."""
        known = (
            self.places[keys[:depth]] for depth in range(len(keys), 0, -1) if keys[:depth] in self.places
        )
        return next(known, self.source)

    def error(self, keys: Keys, message: object) -> BadInput:
        return BadInput(f"{self.where(keys)}: {message}")

    def override(self, assignment: str) -> None:
        """Apply `--set KEY=VALUE`. In a list, a part of the key is a position or an entry's name."""
        dotted, equals, text = assignment.partition("=")
        place = f"--set {assignment}"
        if not (equals and dotted):
            raise BadInput(f"{place}: write it as KEY=VALUE, such as data.per_class=5")
        keys: Keys = ()
        parent: Any = None
        value = self.data
        for part in dotted.strip().split("."):
            if not isinstance(value, dict | list):
                # A bare name becomes a mapping once it is given an option.
                is_entry = isinstance(value, str) and (keys == ("data",) or isinstance(keys[-1], int))
                value = parent[keys[-1]] = {"use": value} if is_entry else {}
            parent = value
            keys += (_position(value, part, place) if isinstance(value, list) else part,)
            value = parent.get(part) if isinstance(value, dict) else parent[keys[-1]]
            self.places.setdefault(keys, place)
        self.places[keys] = place
        parent[keys[-1]] = self.parse(text, keys, lambda _: place)

    def parse(self, text: bytes | str, keys: Keys, place: Callable[[int], str]) -> Any:
        """The value of some YAML that belongs at `keys`. `place` describes one of its lines."""
        try:
            _refuse_deep_nesting(text, place)
            yaml = YAML(typ="safe", pure=True)
            root = yaml.compose(text)
            return None if root is None else _Builder(self, yaml, place).build(root, keys)
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).splitlines()[0]
            raise BadInput(f"{place(mark.line if mark else 0)}: this is not valid YAML: {problem}") from error


def read_document(path: Path, folder: Path, overrides: Sequence[str] = ()) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path}: a suite may have at most {MAX_BYTES:,} bytes")
    document = Document(None, str(path), folder)
    document.data = document.parse(path.read_bytes(), (), lambda line: f"{path}:{line + 1}")
    if not isinstance(document.data, dict):
        raise BadInput(
            f"{path}: a suite is a YAML mapping with the keys data, models, explainers and metrics"
        )
    for assignment in overrides:
        document.override(assignment)
    return document


def _position(entries: list[Any], part: str, place: str) -> int:
    names = [str(item.get("name", item.get("use")) if isinstance(item, dict) else item) for item in entries]
    for position, name in enumerate(names):
        if part in (str(position), name, name.rpartition(":")[2]):
            return position
    raise BadInput(f"{place}: that list has no {part!r}{suggestion(part, names)}")


def _refuse_deep_nesting(text: bytes | str, place: Callable[[int], str]) -> None:
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise BadInput(
                f"{place(event.start_mark.line)}: a suite may nest at most {MAX_DEPTH} levels deep"
            )


@dataclass
class _Builder:
    document: Document
    yaml: YAML
    place: Callable[[int], str]
    values: int = 0

    def build(self, node: nodes.Node, keys: Keys, depth: int = 0) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise self._error(
                node, f"aliases may expand to at most {MAX_VALUES:,} values and {MAX_DEPTH} levels"
            )
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, nodes.MappingNode) and kind == "map":
            return self._mapping(node, keys, depth + 1)
        if isinstance(node, nodes.SequenceNode) and kind == "seq":
            return [self._child(item, item, (*keys, at), depth + 1) for at, item in enumerate(node.value)]
        if isinstance(node, nodes.ScalarNode) and kind in ("str", "timestamp", "value"):
            return node.value
        if isinstance(node, nodes.ScalarNode) and kind in ("null", "bool", "int", "float"):
            self.document.spellings[keys] = node.value
            try:
                return self.yaml.constructor.construct_object(node)
            except (ValueError, KeyError) as error:
                raise self._error(node, f"{node.value[:40]!r} is not a valid {kind}") from error
        raise self._error(node, f"a suite holds plain values, and the tag {node.tag} is not one")

    def _mapping(self, node: nodes.MappingNode, keys: Keys, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, nodes.ScalarNode):
                raise self._error(key, "a key must be a word")
            if key.tag == f"{_TAG}merge":
                for other in reversed(value.value if isinstance(value, nodes.SequenceNode) else [value]):
                    if not isinstance(other, nodes.MappingNode):
                        raise self._error(key, "only a mapping can be merged with <<")
                    merged |= self.build(other, keys, depth)
            elif key.value in own:
                raise self._error(key, f"the key {key.value!r} is given twice")
            else:
                own[key.value] = self._child(key, value, (*keys, key.value), depth)
        return merged | own

    def _child(self, written: nodes.Node, node: nodes.Node, keys: Keys, depth: int) -> Any:
        self.document.places[keys] = self.place(written.start_mark.line)
        return self.build(node, keys, depth)

    def _error(self, node: nodes.Node, message: str) -> BadInput:
        return BadInput(f"{self.place(node.start_mark.line)}: {message}")

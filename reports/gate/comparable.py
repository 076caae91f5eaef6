"""Whether two runs can be compared, and what changed between them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bench.core import BadInput, Declaration

from ..run import EntryRecord, Manifest, ModelRecord, PlannedImage
from ..table import counted, listed, settings
from .baseline import without_folders
from .settings import Gate

Metrics = Mapping[str, tuple[Declaration, dict[str, Any]]]
"""Each metric's declaration and options, which a suite knows before it has run."""

_ASPECTS = {"digest": "pixels", "label": "label", "group": "group", "masks": "masks"}


def refuse_other_run(base: Manifest, new: Manifest) -> None:
    if new.shard:
        raise BadInput("the new run is one shard. Merge the shards with `bench report`, and compare that")
    metrics = {name: (entry.declaration, entry.options) for name, entry in new.metrics.items()}
    refuse_other_settings(base, new.suite.get("target"), metrics)
    refuse_other_images(base, new.classes, new.images)


def refuse_other_settings(base: Manifest, target: str | None, metrics: Metrics) -> None:
    if target != base.suite.get("target"):
        raise _refusal(f"`target` was {base.suite.get('target')}, and is now {target}")
    for name, (declaration, options) in metrics.items():
        if old := base.metrics.get(name):
            meaning = _edits(_meaning(old.declaration), _meaning(declaration))
            if edits := meaning + _edits(old.options, options):
                raise _refusal(f"the metric {name} has other settings ({'; '.join(edits)})")


def refuse_other_images(base: Manifest, classes: list[str], images: Iterable[PlannedImage]) -> None:
    """Their order does not matter, nor do the images that models were trained on."""
    if set(classes) != set(base.classes):
        raise _refusal(f"the classes were {listed(base.classes)}, and are now {listed(classes)}")
    before, after = ({image.image: image for image in planned} for planned in (base.images, images))
    if unpaired := sorted(before.keys() ^ after.keys()):
        raise _refusal(
            f"they planned different images ({len(before):,} and {len(after):,}; only one has "
            f"{listed(unpaired, 3)}). `seed`, `split` and `per_class` choose them"
        )
    for field, aspect in _ASPECTS.items():
        if other := [name for name in before if getattr(before[name], field) != getattr(after[name], field)]:
            raise _refusal(
                f"the data differs in the {aspect} of {counted(len(other), 'image')}: {listed(other, 3)}"
            )


def changes(base: Manifest, new: Manifest) -> list[str]:
    """A sentence for each difference that may have moved a score or a verdict."""
    found = [
        *_entry_changes("model", base.models, new.models),
        *_entry_changes("explainer", base.explainers, new.explainers),
        *_entry_changes("metric", base.metrics, new.metrics),
    ]
    if base.data.fingerprint != new.data.fingerprint:
        found.append("The data differs outside the explained images, or in its order.")
    topics = {
        "Settings": _edits(_settings(base), _settings(new)),
        "The gate": _edits(*(Gate().model_dump() | (one.suite.get("gate") or {}) for one in (base, new))),
        "Versions": _edits(base.versions, new.versions),
    }
    return found + [f"{topic}: {'; '.join(edits)}." for topic, edits in topics.items() if edits]


def record_edits(old: ModelRecord | EntryRecord, new: ModelRecord | EntryRecord) -> list[str]:
    edits = _edits({"use": old.use, **old.options}, {"use": new.use, **new.options})
    if isinstance(old, EntryRecord) and isinstance(new, EntryRecord):
        return edits + ["its code, or a library that it uses"] * (old.code != new.code)
    return edits + ["its weights, or the code that runs it"] * (old.key != new.key)


def _entry_changes(
    kind: str, before: Mapping[str, ModelRecord | EntryRecord], after: Mapping[str, ModelRecord | EntryRecord]
) -> Iterator[str]:
    yield from (f"The {kind} {name} is gone." for name in before if name not in after)
    for name, record in after.items():
        if name not in before:
            yield f"The {kind} {name} is new."
        elif edits := record_edits(before[name], record):
            doubt = " Its scores may have moved for that reason alone." * (kind == "metric")
            yield f"The {kind} {name} changed: {'; '.join(edits)}.{doubt}"


def _meaning(declaration: Declaration) -> dict[str, Any]:
    return {field: getattr(declaration, field) for field in ("name", "higher_is_better", "scope")}


def _settings(manifest: Manifest) -> dict[str, Any]:
    return {key: manifest.suite.get(key) for key in ("seed", "precision")} | {"device": manifest.device}


def _edits(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    before, after = without_folders(before), without_folders(after)

    def shown(values: dict[str, Any], key: str) -> str:
        return settings({"": values.get(key)}).removeprefix(": ") or "none"

    return [
        f"{key} {shown(before, key)} → {shown(after, key)}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _refusal(reason: str) -> BadInput:
    return BadInput(f"the runs cannot be compared: {reason}. If that is meant, make a new baseline")

"""The catalogue as text: for `bench list`, and for the manual's page."""

import json
import shutil
import textwrap
from itertools import groupby

from . import catalogue
from .catalogue import Builtin
from .core.declare import Kind
from .sources import package_folder
from .suite.options import REQUIRED, options_of

KINDS: dict[str, Kind] = {"explainers": "explainer", "metrics": "metric", "models": "model", "data": "data"}
_SHOWN_NEEDS = {
    "masks": "a mask",
    "explain": "the explainer",
    "background": "training images",
    "regions": "regions",
}


def names() -> str:
    lines = []
    for section, kind in KINDS.items():
        lines.append(section)
        for family, members in groupby(
            catalogue.builtins(kind).values(), lambda builtin: builtin.declaration.family
        ):
            label = f"{family}: " if kind in ("explainer", "metric") else ""
            lines.append(_wrapped(label + ", ".join(map(_name, members)), 2, 4))
        if installed := catalogue.registered(kind):
            lines.append(_wrapped("installed: " + ", ".join(installed), 2, 4))
    lines += [
        "suites",
        _wrapped(", ".join(_suites()), 2, 4),
        "",
        "For details: bench list explainers, and so on.",
    ]
    return "\n".join(lines)


def in_full(section: str) -> str:
    if section == "suites":
        return "\n".join(f"{name}\n{_wrapped(summary, 4, 4)}" for name, summary in _suites().items())
    lines = []
    for builtin in catalogue.builtins(KINDS[section]).values():
        facts = _facts(builtin)
        lines += [_name(builtin), _wrapped(builtin.declaration.summary, 4, 4)]
        lines += [_wrapped("; ".join(f"{label}: {fact}" for label, fact in facts.items() if fact), 4, 6), ""]
    lines += [f"{name}\n    Installed: {use}\n" for name, use in catalogue.registered(KINDS[section]).items()]
    return "\n".join(lines).rstrip()


def as_markdown() -> str:
    from tabulate import tabulate

    parts = [
        "# Catalogue",
        "Every built-in name, from its declaration. `bench list --markdown` writes this page.",
    ]
    for section, kind in KINDS.items():
        rows = [
            {"name": f"`{_name(builtin)}`", "what": builtin.declaration.summary, **_facts(builtin)}
            for builtin in catalogue.builtins(kind).values()
        ]
        columns = [column for column in rows[0] if any(row[column] for row in rows)]
        cells = [[row[column].replace("|", "\\|") for column in columns] for row in rows]
        table = tabulate(cells, columns, "github", disable_numparse=True, stralign=None)
        parts += [f"## {section.capitalize()}", table]
    return "\n\n".join(parts)


def _name(builtin: Builtin) -> str:
    return builtin.declaration.name + (":NAME" if builtin.declaration.prefix else "")


def _facts(builtin: Builtin) -> dict[str, str]:
    declaration = builtin.declaration
    options = [
        name if option.default is REQUIRED else f"{name}={json.dumps(option.default)}".replace('"', "")
        for name, option in options_of(builtin.stub, declaration).items()
        if not (declaration.prefix and name == "variant")
    ]
    facts = {"family": declaration.family} if declaration.kind in ("explainer", "metric") else {}
    if declaration.kind == "metric":
        direction = "higher" if declaration.higher_is_better else "lower"
        facts |= {
            "better": direction if declaration.ranked else f"{direction} (not ranked)",
            "scope": declaration.scope,
            "reduction": declaration.reduction,
            "also": declaration.quantus and f"quantus:{declaration.quantus}",
        }
    needs = [shown for need, shown in _SHOWN_NEEDS.items() if need in declaration.needs]
    return facts | {"needs": ", ".join(needs), "options": ", ".join(options), "source": declaration.source}


def _suites() -> dict[str, str]:
    """Each shipped suite, with the comment on its first line."""
    paths = sorted(package_folder("suites").glob("*.yaml"))
    return {path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for path in paths}


def _wrapped(text: str, first: int, rest: int) -> str:
    width = min(shutil.get_terminal_size().columns, 110)
    return textwrap.fill(
        text, width, initial_indent=" " * first, subsequent_indent=" " * rest, break_on_hyphens=False
    )

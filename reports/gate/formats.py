"""A comparison for a terminal, a pull request, a test report, a script and a browser."""

import json
import math
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from rich.console import Console

from ..escaping import markdown, visible
from ..gallery import Gallery, Plate, Strip
from ..markdown import markdown_table
from ..page import fill
from ..table import Table, number
from ..terminal import Line, print_lines, table_lines
from .comparison import Comparison
from .summary import by_cell, described, name_of, summary

SIGNATURE = "explanation-bench comparison"
"""Near the start of every file, which is how an older one is known."""
MARKDOWN_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment."""
_MOST_IN_TERMINAL = 12
_MOST_IN_MARKDOWN = 40
_MOST_PLATES = 12


def show(comparison: Comparison, console: Console) -> None:
    """The outcome comes last, where it stays on the screen."""
    found = summary(comparison, _MOST_IN_TERMINAL)
    lines: list[Line] = []
    for block in found.blocks:
        listing = [("", ""), (block.title, "bold cyan"), *((f"- {text}", "") for text in block.notes)]
        lines += table_lines(block, console.width) or listing
    lines += [("", ""), *((flag, "bold yellow") for flag in found.flags), (found.scope, "")]
    print_lines([*lines, (found.headline, "bold green" if comparison.passed else "bold red")], console)


def as_markdown(comparison: Comparison) -> str:
    found = summary(comparison, _MOST_IN_MARKDOWN)
    blocks = [f"<!-- {SIGNATURE} -->", f"## Explanations · {found.headline}", markdown(found.scope)]
    blocks += [*(f"**{flag}**" for flag in found.flags), *map(_markdown_block, found.blocks)]
    content = ("\n\n".join(blocks) + "\n").encode()
    if len(content) > MARKDOWN_BYTES:
        ending = b"\n\nCut short here. The HTML and JSON have the rest.\n"
        content = content[: MARKDOWN_BYTES - len(ending)].rpartition(b"\n")[0] + ending
    return content.decode()


def as_junit(comparison: Comparison) -> str:
    """A test case for each cell. One that is inconclusive, and does not fail for it, is skipped."""
    root = ElementTree.Element("testsuites", name=SIGNATURE)
    suite = ElementTree.SubElement(root, "testsuite", name=visible(comparison.new.manifest.name))
    for checks in by_cell(comparison.checks):
        first = checks[0]
        names = {
            "classname": ".".join(filter(None, [first.model, first.explainer])) or "run",
            "name": f"{first.metric} [{first.kind}]".strip(),
        }
        case = ElementTree.SubElement(suite, "testcase", {key: visible(text) for key, text in names.items()})
        failing = list(filter(comparison.fails, checks))
        if noted := failing or [check for check in checks if check.verdict == "inconclusive"]:
            lines = [visible(f"{check.verdict} in {check.part}: {described(check)}") for check in noted]
            outcome = ElementTree.SubElement(case, "failure" if failing else "skipped", message=lines[0])
            outcome.text = "\n".join(lines)
    for count, path in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(count, str(len(suite.findall(path))))
    suite.set("errors", "0")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"


def as_json(comparison: Comparison) -> str:
    def record(fields: dict[str, Any]) -> dict[str, Any]:
        fields["images"] = [
            dict(zip(("image", "before", "after"), one, strict=True)) for one in fields["images"]
        ]
        return {
            "class" if key == "part" else key: None
            if isinstance(value, float) and not math.isfinite(value)
            else value
            for key, value in fields.items()
        }

    content = {
        "type": SIGNATURE,
        "format": 1,
        "passed": comparison.passed,
        "gate": comparison.gate.model_dump(),
        "changes": comparison.changes,
        "reclassified": comparison.reclassified.to_dict("records"),
        "checks": [record(asdict(check)) for check in comparison.checks],
    }
    return json.dumps(content, indent=1, allow_nan=False) + "\n"


def as_html(comparison: Comparison) -> str:
    values = {"summary": summary(comparison), "passed": comparison.passed, "plates": _plates(comparison)}
    return fill("comparison.html", signature=SIGNATURE, **values)


def _markdown_block(block: Table) -> str:
    if block.rows:
        return markdown_table(block)
    return "\n".join([f"### {block.title}\n", *(f"- {markdown(text)}" for text in block.notes)])


def _plates(comparison: Comparison) -> list[Plate]:
    """The images that fell most in the worst cells. Only a run's gallery has maps."""
    cells = by_cell(check for check in comparison.having("regression") if check.kind == "score")
    if not cells:
        return []
    before, after = Gallery(comparison.base), Gallery(comparison.new)
    plates = []
    for first, *_ in cells[:_MOST_PLATES]:
        strips = [
            Strip(
                image,
                f"{number(old)} → {number(new)}",
                [gallery.picture(first.model, first.explainer, image) for gallery in (before, after)],
            )
            for image, old, new in first.images
        ]
        if strips := [strip for strip in strips if any(strip.pictures)]:
            plates.append(Plate(name_of(first), f"Class: {first.part}.", ["before", "after"], strips))
    return plates

"""A comparison in the words and tables that the terminal, Markdown and HTML share."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..sheets import ALL
from ..table import NONE, Cell, Row, Table, counted, listed, number
from ..verdict import flags
from .check import Check, Verdict
from .comparison import Comparison

_HEADER = ["cell", "class", "before", "after", "change", "tolerance", "groups", "p"]
_LONGEST_NAME = 80
_ABOUT: dict[Verdict, tuple[str, str]] = {
    "regression": ("Regressions", "Worse by more than the tolerance, and by more than chance."),
    "inconclusive": (
        "Inconclusive",
        "No regression was shown, but these images cannot rule one out. More images would decide.",
    ),
    "improvement": ("Improvements", "Better by more than the tolerance, and by more than chance."),
}


@dataclass(frozen=True)
class Summary:
    headline: str
    scope: str
    flags: list[str]
    blocks: list[Table]
    """Worst first. One with no rows is a list of its notes."""


def summary(comparison: Comparison, most: int | None = None) -> Summary:
    """With at most `most` cells or sentences in a block."""
    manifest = comparison.new.manifest
    stated = [check for check in comparison.checks if not check.compares_means]

    def sentences(title: str, verdict: Verdict) -> Table:
        chosen = by_cell(check for check in stated if check.verdict == verdict and check.detail)
        return _list(title, [_sentence(checks) for checks in chosen], most)

    fresh = [name_of(check) for check in comparison.having("new")]
    tolerated = [one for one in stated if one.verdict == "ok" and one.kind == "missing" and one.part == ALL]
    blocks = [
        sentences("Missing, or past a floor", "regression"),
        _table(comparison, "regression", most),
        _list("What changed", comparison.changes + _reclassified(comparison), most),
        sentences("Floors that could not be decided", "inconclusive"),
        _table(comparison, "inconclusive", most),
        _table(comparison, "improvement", most),
        _list("Tolerated losses", [_sentence([check]) for check in tolerated], most),
        _list("Not compared", [f"New: {listed(fresh)}."] * bool(fresh) + _ungated(comparison), most),
    ]
    counts = [f"{len(comparison.having(verdict)):,} {verdict}" for verdict in ("ok", "inconclusive")]
    scope = (
        f"{manifest.name}, {counted(len(manifest.images), 'image')}. "
        f"Checks, overall and by class: {counted(len(comparison.having('regression')), 'regression')}, "
        f"{counted(len(comparison.having('improvement')), 'improvement')}, {', '.join(counts)}."
    )
    shown = [block for block in blocks if block.rows or block.notes]
    return Summary(headline(comparison), scope, flags(comparison.new), shown)


def headline(comparison: Comparison) -> str:
    worse, unsure = (len(by_cell(comparison.having(verdict))) for verdict in ("regression", "inconclusive"))
    if worse:
        return f"Failed: {counted(worse, 'cell')} regressed"
    if unsure:
        start = "Passed with no regression shown, but" if comparison.passed else "Failed:"
        return f"{start} {counted(unsure, 'cell is', 'cells are')} inconclusive"
    return "Passed: no regression"


def by_cell(checks: Iterable[Check]) -> list[list[Check]]:
    """In their order, but within a cell that of all images comes first."""
    cells = defaultdict(list)
    for check in checks:
        cells[check.cell].append(check)
    return [sorted(own, key=lambda check: check.part != ALL) for own in cells.values()]


def name_of(check: Check) -> str:
    names = [check.model, check.explainer, check.metric]
    return " · ".join(name[:_LONGEST_NAME] for name in names if name) or "The run is partial"


def described(check: Check) -> str:
    if check.detail or check.verdict == "new":
        return check.detail or "new"
    before, after, change, reach = _numbers(check)
    return (
        f"{before} → {after}, a change of {change} ({reach}) on {counted(check.groups, 'group')}; "
        f"tolerance {number(check.tolerance)}, p {_p(check)}"
    )


def _table(comparison: Comparison, verdict: Verdict, most: int | None) -> Table:
    cells = by_cell(check for check in comparison.having(verdict) if check.compares_means)
    several = len(comparison.new.manifest.models) > 1
    rows, notes = [], []
    for first, *others in cells[:most]:
        before, after, change, reach = _numbers(first)
        part = first.part[:_LONGEST_NAME] + (f" +{len(others)}" if others else "")
        under = f"{first.metric} · {first.model}" if several and first.explainer else first.metric
        arm = max(first.ci_high - first.after + first.before, first.after - first.before - first.ci_low)
        shown = [
            Cell(part),
            Cell(before, first.before),
            Cell(after, first.after),
            Cell(change, first.severity, interval=reach, reach=f"±{number(arm)}"),
            Cell(number(first.tolerance), first.tolerance),
            Cell(f"{first.groups:,}", first.groups),
            Cell(_p(first), first.p_adjusted),
        ]
        rows.append(Row((first.explainer or first.model)[:_LONGEST_NAME], shown, under[:_LONGEST_NAME]))
        remarks = [f"also in {listed(check.part for check in others)}"] * bool(others)
        remarks += [f"worst on {listed(image for image, _, _ in first.images)}"] * bool(first.images)
        notes += [f"{name_of(first)}: {'; '.join(remarks)}."] * bool(remarks and verdict != "inconclusive")
    title, about = _ABOUT[verdict]
    key = " +N counts further classes." * any(len(checks) > 1 for checks in cells)
    return Table(title, _HEADER, rows, about=about + key, notes=notes + _more(len(cells), most))


def _numbers(check: Check) -> tuple[str, str, str, str]:
    """Before, after, the change and its interval."""
    change, size = check.after - check.before, max(abs(check.before), abs(check.after))
    reach = f"{number(check.ci_low)} to {number(check.ci_high)}"
    return number(check.before, size), number(check.after, size), "+" * (change > 0) + number(change), reach


def _p(check: Check) -> str:
    return "<0.001" if check.p_adjusted < 0.001 else f"{check.p_adjusted:.3f}".replace("nan", NONE)


def _sentence(checks: list[Check]) -> str:
    first, *others = checks
    where = "" if first.part == ALL else f" in {first.part}"
    also = f" Also in {listed(check.part for check in others)}." if others else ""
    return f"{name_of(first)}{where}: {first.detail}.{also}"


def _reclassified(comparison: Comparison) -> list[str]:
    explained = {image.image for image in comparison.new.manifest.images}
    sentences = []
    for model, rows in comparison.reclassified.groupby("model", sort=False):
        shown = rows["image"].isin(explained)
        ordered = rows.assign(shown=shown).sort_values("shown", ascending=False, kind="stable")
        moves = (f"{row.image} ({row.before} → {row.after})" for row in ordered.itertuples())
        sentences.append(
            f"{model} predicts another class for {counted(len(rows), 'image')}, "
            f"{shown.sum():,} of them explained: {listed(moves, 4)}."
        )
    return sentences


def _ungated(comparison: Comparison) -> list[str]:
    manifest, named = comparison.new.manifest, comparison.gate.tolerances
    names = [name for name, entry in manifest.explainers.items() if entry.declaration.control]
    names += [name for name, one in manifest.metrics.items() if not (one.declaration.ranked or name in named)]
    return [f"Controls and unranked metrics are checked for lost scores only: {listed(names)}."] * bool(names)


def _list(title: str, sentences: list[str], most: int | None) -> Table:
    return Table(title, [], [], notes=sentences[:most] + _more(len(sentences), most))


def _more(count: int, most: int | None) -> list[str]:
    return [f"And {count - most:,} more, which the HTML and JSON list."] if most and count > most else []

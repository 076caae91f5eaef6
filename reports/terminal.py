"""A run's results on a terminal. Users' text goes out as `Text`, in which Rich reads no markup."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from .analysis import Analysis
from .escaping import visible
from .model_tables import classification_table, classified, cross_validation_table, recall_table
from .published_tables import published_tables
from .run import Run
from .score_tables import audit_tables, leaderboard_table
from .summary_tables import model_agreement_table, overview_table
from .table import Cell, Row, Table
from .verdict import caveats, failures, flags, scope, verdicts

MOST_CLASSES = 14
MOST_FAILURES = 10
_WIDEST_NAME = 34
_KEY = (
    "± is the longer arm of the 95% interval. Explainers that cannot be told apart share a rank. "
    "* ranks first, where not all do. † not shown to beat random. ! some images have no value. "
    "‡ fewer than 10 groups. (c) is a control, which ignores the model and is never ranked."
)

Line = tuple[str, str]
"""Text and its style."""


def show(run: Run, console: Console) -> None:
    """The leaderboards, and last the verdict, which stays on the screen."""
    analysis = Analysis(run)
    marks = [(" · ".join(flags(run)), "bold yellow")] if flags(run) else []
    lines: list[Line] = [("", ""), (f"{run.manifest.name} · {scope(analysis)}", "bold"), *marks]
    lines.append((_KEY, "dim") if analysis.boards else ("There are no scores.", ""))
    tables = [_few_classes(leaderboard_table(analysis, boards)) for boards in analysis.boards]
    tables += [*audit_tables(analysis), *published_tables(analysis), model_agreement_table(analysis)]
    for table in tables:
        lines += table_lines(table, console.width)
    for model in analysis.models:
        lines += table_lines(_with_ranks(overview_table(analysis, model)), console.width)
    for found in verdicts(analysis):
        lines += [("", ""), (f"Verdict for {found.subject}", "bold"), *marks, (found.headline, "bold")]
        lines += [(f"{topic}: {sentence}", "") for topic, sentence in found.findings]
    lines += _section("Caveats", caveats(analysis), "")
    failed = failures(analysis)
    more = ["scores.parquet has the other causes."] * (len(failed) > MOST_FAILURES)
    lines += _section("Failed", failed[:MOST_FAILURES] + more, "red")
    print_lines(lines, console)


def show_models(run: Run, console: Console) -> None:
    """Each model's accuracy, balanced accuracy and recall by class."""
    found = classified(run)
    table = classification_table(run, found)
    if run.manifest.data.synthetic:
        table = replace(table, subtitle=f"{table.subtitle}, SYNTHETIC data")
    tables = [table, cross_validation_table(run), recall_table(run, found)]
    print_lines([line for table in tables for line in table_lines(table, console.width)], console)


def print_lines(lines: list[Line], console: Console) -> None:
    text = Text.assemble(*((visible(line) + "\n", style) for line, style in lines))
    console.print(text, end="", soft_wrap=False)


def table_lines(table: Table, width: int) -> list[Line]:
    """Columns that do not fit in `width` go on in a further block."""
    if not table.rows:
        return []
    title = f"{table.title} ({table.subtitle})" if table.subtitle else table.title
    lines = [("", ""), (title, "bold cyan"), *([(table.about, "dim")] if table.about else [])]
    header = [table.header[0], *(name if name.endswith("‡") else name + " " for name in table.header[1:])]
    grid = [(header, "underline"), *(line for row in table.rows for line in _row_lines(row))]
    texts = [[visible(text) for text in cells] for cells, _ in grid]
    if len(_blocks(_widths(texts), width)) > 1:
        texts[1:] = [[name, *map(_short, cells)] for name, *cells in texts[1:]]
    widths = _widths(texts)
    for block in _blocks(widths, width):
        gap = " " * (2 if sum(widths[k] + 2 for k in block) + widths[0] <= width else 1)
        for cells, (_, style) in zip(texts, grid, strict=True):
            *above, name = chop_cells(cells[0], widths[0]) or [""]
            padded = "".join(gap + " " * (widths[k] - cell_len(cells[k])) + cells[k] for k in block)
            parts = [*above, name + " " * (widths[0] - cell_len(name)) + padded]
            lines += [(part.rstrip(), style) for part in parts]
    return lines + [(text, "yellow") for text in table.warnings] + [(text, "dim") for text in table.notes]


def _row_lines(row: Row) -> Iterator[tuple[list[str], str]]:
    """The means, and for an explainer a second line with its rank and the intervals."""
    means = [cell.text + _mark(cell) for cell in row.cells]
    rank = row.cells[0].rank
    remark = "(c)" if row.remark == "control" else f"rank {rank}" if rank else row.remark
    yield [f"{row.name} {remark}" if row.muted else row.name, *means], "dim" if row.muted else ""
    if not row.muted and (remark or any(cell.reach for cell in row.cells)):
        yield [f" {remark}", *(cell.reach + " " for cell in row.cells)], "dim"


def _short(text: str) -> str:
    """Without the zero before the point, so that seven classes fit in 80 columns."""
    return re.sub(r"(?<!\d)0\.(?=\d\d)", ".", text)


def _mark(cell: Cell) -> str:
    return "!" if cell.missing else "†" if cell.doubted else "*" if cell.ahead else " "


def _widths(texts: list[list[str]]) -> list[int]:
    return [min(max(map(cell_len, column)), _WIDEST_NAME) for column in zip(*texts, strict=True)]


def _blocks(widths: list[int], width: int) -> list[list[int]]:
    blocks: list[list[int]] = [[]]
    for k in range(1, len(widths)):
        if blocks[-1] and widths[0] + sum(widths[j] + 1 for j in [*blocks[-1], k]) > width:
            blocks.append([])
        blocks[-1].append(k)
    return blocks


def _few_classes(table: Table) -> Table:
    """With many classes, how many each explainer ranks first in, in place of a column for each."""
    classes = len(table.header) - 2
    if classes <= MOST_CLASSES:
        return table

    def summary(row: Row) -> Row:
        first = sum(cell.rank == 1 for cell in row.cells[1:])
        return replace(row, cells=[row.cells[0], Cell("" if row.muted else f"{first} of {classes}")])

    header, note = [*table.header[:2], "classes with rank 1"], "leaderboard.md has every class."
    return replace(table, header=header, rows=list(map(summary, table.rows)), notes=[*table.notes, note])


def _with_ranks(table: Table) -> Table:
    def ranked(cell: Cell) -> Cell:
        return replace(cell, text=f"#{cell.rank} {cell.text:>4}", rank=None) if cell.rank else cell

    return replace(table, rows=[replace(row, cells=list(map(ranked, row.cells))) for row in table.rows])


def _section(title: str, sentences: list[str], style: str) -> list[Line]:
    return [("", ""), (title, "bold"), *((f"- {text}", style) for text in sentences)] if sentences else []

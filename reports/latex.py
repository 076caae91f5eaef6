"""Tables for a paper. They need only the booktabs package."""

from .escaping import latex
from .table import Cell, Table


def latex_table(table: Table, caption: str = "") -> str:
    """A floating table whose caption ends with `caption`. Intervals are on a line below the means."""
    lines, muted = [], False
    for row in table.rows:
        if row.remark == "control" and not muted:
            muted = True
            lines.append(r"\midrule")
        name = f"{row.name} ({row.remark})" if row.remark else row.name
        lines.append(_line([latex(name), *map(_cell, row.cells)]))
        for details in ([cell.interval for cell in row.cells], [cell.missing for cell in row.cells]):
            if any(details):
                lines.append(_line(["", *(text and rf"{{\tiny {_signed(text)}}}" for text in details)]))
    title = f"{table.title} ({table.subtitle})." if table.subtitle else f"{table.title}."
    words = " ".join(filter(None, [title, table.about, *table.warnings, *table.notes, caption]))
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{latex(words)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\toprule",
            _line(list(map(latex, table.header))),
            r"\midrule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
            "",
        ]
    )


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{_signed(cell.text)}}}" if cell.ahead else _signed(cell.text)
    return text + (f"$^{{{cell.rank}}}$" if cell.rank else "") + latex("†" * cell.doubted)


def _signed(text: str) -> str:
    return " ".join(latex("−" + word[1:] if word.startswith("-") else word) for word in text.split())


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"

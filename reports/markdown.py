"""leaderboard.md."""

from tabulate import tabulate

from .analysis import Analysis
from .contents import Section
from .escaping import markdown
from .table import Cell, Table
from .verdict import caveats, failures, flags, scope, verdicts


def leaderboard_markdown(analysis: Analysis, sections: list[Section]) -> str:
    manifest = analysis.run.manifest
    blocks = [f"# {markdown(manifest.name)}", markdown(scope(analysis))]
    blocks += [f"**{flag}**" for flag in flags(analysis.run)]
    for found in verdicts(analysis):
        blocks += [f"## Verdict for {markdown(found.subject)}", f"**{markdown(found.headline)}**"]
        blocks.append(_list([f"{topic}: {sentence}" for topic, sentence in found.findings]))
    for title, sentences in (("Caveats", caveats(analysis)), ("Failed", failures(analysis))):
        blocks += [f"## {title}", _list(sentences)] if sentences else []
    for section in sections:
        if section.tables:
            blocks += [f"## {section.title}", markdown(section.about), *map(markdown_table, section.tables)]
    if manifest.data.credit:
        blocks.append(f"Data: {markdown(manifest.data.credit)}")
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_table(table: Table) -> str:
    title = f"{table.title} ({table.subtitle})" if table.subtitle else table.title
    rows = [
        [markdown(f"{row.name} ({row.remark})" if row.remark else row.name), *map(_cell, row.cells)]
        for row in table.rows
    ]
    grid = tabulate(rows, list(map(markdown, table.header)), "github", disable_numparse=True)
    blocks = [f"### {markdown(title)}", markdown(table.about), grid, _list(table.warnings + table.notes)]
    return "\n\n".join(filter(None, blocks))


def _cell(cell: Cell) -> str:
    text = f"**{markdown(cell.text)}**" if cell.ahead else markdown(cell.text)
    # Not `#1`, which a forge would turn into a link to an issue.
    details = [cell.interval, f"rank {cell.rank}" if cell.rank else "", cell.missing]
    return text + "†" * cell.doubted + (f" ({'; '.join(filter(None, details))})" if any(details) else "")


def _list(sentences: list[str]) -> str:
    return "\n".join(f"- {markdown(sentence)}" for sentence in sentences)

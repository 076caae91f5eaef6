"""Writes every file of a run folder that is derived from the scores."""

import json
from pathlib import Path

from .analysis import Analysis
from .contents import Section, contents
from .escaping import write_csv
from .leaderboard import leaderboard_of, pairs
from .markdown import leaderboard_markdown
from .model_tables import classified
from .page import fill
from .run import Run
from .score_tables import KEY, leaderboard_table
from .verdict import caveats, failures, flags, scope, verdicts


def render(run: Run, folder: Path, *, paper: bool = False) -> None:
    """`paper` adds tables/, in LaTeX, and figures/, as PDF and SVG."""
    analysis = Analysis(run)
    sections = contents(analysis)
    write_csv(leaderboard_of(run, analysis.boards), folder / "leaderboard.csv")
    write_csv(pairs(analysis.boards), folder / "pairs.csv")
    (folder / "leaderboard.md").write_text(leaderboard_markdown(analysis, sections), encoding="utf-8")
    (folder / "report.html").write_text(_report_html(analysis, sections), encoding="utf-8")
    if paper:
        from .paper import export

        export(sections, folder, flags(run))


def leaderboard_html(run: Run) -> str:
    """A fragment with no script, whose style touches nothing outside it."""
    analysis = Analysis(run)
    return fill(
        "notebook.html",
        flags=flags(run),
        verdicts=verdicts(analysis),
        key=KEY,
        tables=[leaderboard_table(analysis, boards) for boards in analysis.boards],
    )


def _report_html(analysis: Analysis, sections: list[Section]) -> str:
    run = analysis.run
    return fill(
        "report.html",
        manifest=run.manifest,
        suite=json.dumps(run.manifest.suite, indent=2, ensure_ascii=False),
        scope=scope(analysis),
        flags=flags(run),
        verdicts=verdicts(analysis),
        accuracy={one.model: one.sentence for one in classified(run)},
        caveats=caveats(analysis),
        failures=failures(analysis),
        sections=sections,
    )

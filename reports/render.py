"""Writes every file of a run folder that is derived from the scores."""

from pathlib import Path

from .escaping import write_csv
from .leaderboard import boards, leaderboard_of, pairs
from .run import Run


def render(run: Run, folder: Path, *, paper: bool = False) -> None:
    found = boards(run)
    table = leaderboard_of(run, found)
    write_csv(table, folder / "leaderboard.csv")
    write_csv(pairs(found), folder / "pairs.csv")
    (folder / "leaderboard.md").write_text(table.to_markdown(), encoding="utf-8")
    (folder / "report.html").write_text(table.to_html(), encoding="utf-8")

"""Leaderboards on a terminal."""

from rich.console import Console

from .leaderboard import leaderboard
from .run import Run


def show(run: Run, console: Console) -> None:
    table = leaderboard(run)
    console.print(table[table["class"] == "all"].iloc[:, :10].to_string(), markup=False)


def show_models(run: Run, console: Console) -> None:
    table = run.table("predictions")
    console.print(
        (table["label"] == table["predicted"]).groupby(table["model"]).mean().to_string(), markup=False
    )

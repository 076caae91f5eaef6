"""Arguments that several commands take, and the console that they print results on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from rich.console import Console

SuiteName = Annotated[str, Argument(metavar="SUITE", help="A suite file, or the name of a shipped suite.")]
Data = Annotated[
    list[Path] | None, Option("--data", metavar="DIR", help="In place of data.root. Repeatable.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change the suite, as in data.per_class=5. Repeatable."),
]
Device = Annotated[str, Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")]
CacheFolder = Annotated[
    Path | None,
    Option("--cache", metavar="DIR", help="Default: BENCH_CACHE, or else the user's cache folder."),
]
TimeBudget = Annotated[
    str | None, Option("--budget", metavar="TIME", help="Stop after this long, as in 30m. A rerun goes on.")
]


def results_console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)

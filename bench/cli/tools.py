"""The commands around a run: `list`, `check`, `init`, `cache` and `schema`."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .arguments import CacheFolder, results_console


class Section(StrEnum):
    explainers = "explainers"
    metrics = "metrics"
    models = "models"
    data = "data"
    suites = "suites"


def list_entries(
    section: Annotated[Section | None, Argument(help="One section, in full. Default: every name.")] = None,
    markdown: Annotated[bool, Option("--markdown", help="The whole catalogue, as a Markdown page.")] = False,
) -> None:
    """List the names that a suite can use."""
    from bench import listing

    print(listing.as_markdown() if markdown else listing.in_full(section) if section else listing.names())


def check(
    plugin: Annotated[str, Argument(help="file.py:object, or any explainer's or metric's name.")],
) -> None:
    """Test that an explainer or a metric keeps its contract, and say what to fix."""
    from bench.check import check_plugin, print_findings

    findings = check_plugin(plugin)
    print_findings(findings)
    raise Exit(int(any(finding.level == "fail" for finding in findings)))


def init(folder: Annotated[Path, Argument(help="Where to write them.")] = Path()) -> None:
    """Write a small working suite and plug-in to start from."""
    from bench.starter import write_starter

    suite, plugin = write_starter(folder)
    print(f"Wrote {suite} and {plugin}. Next: bench run {shlex.quote(str(suite))}")


def cache(
    cache: CacheFolder = None,
    prune: Annotated[bool, Option("--prune", help="Delete what a run can make again quickly.")] = False,
    older_than: Annotated[
        float, Option(metavar="DAYS", min=0, help="Prune only what was written before this.")
    ] = 0,
    weights: Annotated[bool, Option("--weights", help="Prune trained weights and checkpoints too.")] = False,
    downloads: Annotated[bool, Option("--downloads", help="Prune downloaded data sets too.")] = False,
) -> None:
    """Show the cache's size, or prune it. Trained weights and downloads stay unless they are named."""
    from bench import housekeeping
    from bench.core.progress import printable

    root = housekeeping.cache_folder(cache)
    console = results_console()
    if prune:
        console.print(f"Freed {housekeeping.prune(root, older_than, weights=weights, downloads=downloads)}.")
    console.print(printable(housekeeping.sizes(root)), soft_wrap=True)


def schema() -> None:
    """Print the JSON Schema of a suite, for editors."""
    import json

    from bench.suite.schema import suite_schema

    print(json.dumps(suite_schema(), indent=1))

"""The commands that read run folders, and need no data, cache or torch."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from .arguments import results_console


def report(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="A run folder, or all the shards of one run.")
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write. Default: the run folder itself.")
    ] = None,
    paper: Annotated[bool, Option(help="Also write LaTeX tables, and figures as PDF and SVG.")] = True,
    suite: Annotated[
        str | None,
        Option("--suite", metavar="SUITE", help="For merging shards that use a plug-in set metric."),
    ] = None,
) -> None:
    """Rebuild the tables and the report of a run folder, or merge shards into one."""
    from bench.core import BadInput
    from bench.core.progress import printable
    from bench.reports.folder import check_writable, read_manifest, read_run, write_run
    from bench.reports.render import render
    from bench.reports.terminal import show

    if len(runs) > 1 or read_manifest(runs[0]).shard:
        from bench.running.shards import merge
        from bench.suite.suite import load_suite

        if out is None or out.resolve() in [folder.resolve() for folder in runs]:
            raise BadInput("merging shards needs --out DIR, with a folder of its own")
        run = merge(runs, load_suite(suite) if suite else None)
    else:
        run = read_run(runs[0])
    folder = out or runs[0]
    check_writable(folder)
    write_run(run, folder, partial(render, run, paper=paper))
    console = results_console()
    show(run, console)
    console.print(printable(f"Report: {folder / 'report.html'}"), soft_wrap=True)
    raise Exit(int((run.scores["status"] == "failed").any()))

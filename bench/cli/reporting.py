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
    baseline_out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a baseline to commit, and without --out nothing else.")
    ] = None,
) -> None:
    """Rebuild the tables and the report of a run folder, or merge shards into one."""
    from bench.core import BadInput
    from bench.core.progress import printable
    from bench.reports.folder import check_writable, read_manifest, read_run, write_run
    from bench.reports.gate.baseline import write_baseline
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
    console, failed = results_console(), int((run.scores["status"] == "failed").sum())
    if out or not baseline_out:
        folder = out or runs[0]
        check_writable(folder)
        write_run(run, folder, partial(render, run, paper=paper))
        show(run, console)
        console.print(printable(f"Report: {folder / 'report.html'}"), soft_wrap=True)
    if baseline_out:
        write_baseline(run, baseline_out)
        gaps = f" ({failed:,} of its scores failed, and gate nothing)" if failed else ""
        console.print(printable(f"Baseline: {baseline_out}{gaps}"), soft_wrap=True)
    raise Exit(int(failed > 0))


def compare(
    base: Annotated[
        list[Path],
        Argument(metavar="BASE...", help="A baseline or run folder, or three or more from different seeds."),
    ],
    new: Annotated[Path, Argument(metavar="NEW", help="The run folder to judge, by its own `gate:`.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write comparison.md, .xml, .json and .html there.")
    ] = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="For a pull request or job summary.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="JUnit XML.")] = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Every check.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="With maps before and after.")] = None,
) -> None:
    """Say whether explanations got worse, and exit with 1 if so."""
    from bench.reports.folder import read_run
    from bench.reports.gate import comparison, files, formats
    from bench.reports.gate.baseline import read_baseline

    in_folder = files.files_in(out) if out else {}
    named = {"md": markdown, "xml": junit, "json": json, "html": html}
    found = comparison.compare(list(map(read_baseline, base)), read_run(new))
    formats.show(found, results_console())
    files.write_files(found, in_folder)
    files.write_files(found, {suffix: path for suffix, path in named.items() if path})
    raise Exit(int(not found.passed))

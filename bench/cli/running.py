"""The commands that read a suite: `run`, `plan` and `train`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from .arguments import CacheFolder, Data, Device, Overrides, SuiteName, TimeBudget, results_console

_INTERRUPTED = 130


def run(
    suite: SuiteName,
    data: Data = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder. Default: runs/NAME.")] = None,
    overrides: Overrides = None,
    device: Device = "auto",
    cache: CacheFolder = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Neither read nor fill the cache.")] = False,
    budget: TimeBudget = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Do one part of N, for `bench report` to merge.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on a Ray cluster; `local` starts one.")
    ] = None,
    export_maps: Annotated[
        Path | None, Option(metavar="DIR", help="Also write every map as a .npy file.")
    ] = None,
    baseline: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Then compare with this, as `bench compare` does. Repeat it for seeds."),
    ] = None,
) -> None:
    """Do everything that is missing: download, train, explain, score and report."""
    from bench.core.budget import Budget, seconds_in
    from bench.core.progress import printable
    from bench.reports.terminal import show, show_models
    from bench.running.runner import Options, run_folder, run_suite
    from bench.running.shards import parse_shard
    from bench.suite.suite import load_suite

    if baseline:
        from .gating import checked_baselines, passes_gate

    options = Options(
        out=out,
        cache=cache,
        use_cache=not no_cache,
        device=device,
        budget=Budget(seconds_in(budget)),
        shard=parse_shard(shard) if shard else None,
        ray=ray,
        export_maps=export_maps,
        command=_command(),
    )
    loaded = load_suite(suite, overrides or (), data or ())
    folder = run_folder(loaded, options)
    with _resumable(gated=bool(baseline)):
        baselines = checked_baselines(baseline, loaded, options, folder) if baseline else []
        outcome = run_suite(loaded, options, folder)

    console = results_console()
    if shard:
        console.print(
            printable(f"Shard {shard} is in {folder}. Merge them all: bench report SHARD... --out DIR")
        )
    else:
        show_models(outcome.run, console)
        show(outcome.run, console)
        console.print(printable(f"Report: {folder / 'report.html'}"), soft_wrap=True)
    failed = bool((outcome.run.scores["status"] == "failed").any())
    if baselines:
        failed |= not passes_gate(baselines, outcome.run, folder)
    raise Exit(_INTERRUPTED if outcome.interrupted else int(failed))


def plan(
    suite: SuiteName,
    data: Data = None,
    overrides: Overrides = None,
    device: Device = "auto",
    cache: CacheFolder = None,
) -> None:
    """Check a suite, and print its grid, what is cached and the time that a run would take."""
    from bench.core.progress import printable
    from bench.running.estimate import plan_lines
    from bench.running.runner import Options
    from bench.suite.suite import load_suite

    console = results_console()
    for line in plan_lines(
        load_suite(suite, overrides or (), data or ()), Options(cache=cache, device=device)
    ):
        console.print(printable(line))


def train(
    suite: SuiteName,
    data: Data = None,
    overrides: Overrides = None,
    device: Device = "auto",
    cache: CacheFolder = None,
    budget: TimeBudget = None,
) -> None:
    """Train the suite's models, and print how well they classify."""
    from bench.core.budget import Budget, seconds_in
    from bench.reports.run import Run
    from bench.reports.terminal import show_models
    from bench.running.runner import Options, open_cache, prepare_work
    from bench.suite.suite import load_suite

    options = Options(cache=cache, device=device, budget=Budget(seconds_in(budget)))
    loaded = load_suite(suite, overrides or (), data or ())
    with _resumable(), open_cache(options) as opened:
        grid = prepare_work(loaded, options, opened).grid
    show_models(Run(grid.manifest, {"predictions": grid.predictions}), results_console())


@contextmanager
def _resumable(gated: bool = False) -> Iterator[None]:
    """For a stop that comes before there is anything to show. That fails a `gated` run."""
    from bench.core.budget import OutOfTime
    from bench.core.progress import say

    try:
        yield
    except KeyboardInterrupt as stop:
        say("Stopped with no result yet. The same command goes on from what is in the cache.")
        raise Exit(int(gated) if isinstance(stop, OutOfTime) else _INTERRUPTED) from None


def _command() -> str:
    """As it was typed, with absolute paths cut to their last part, because run folders are passed on."""

    def portable(word: str) -> str:
        before, equals, value = word.rpartition("=")
        return before + equals + (Path(value).name if Path(value).is_absolute() else value)

    return shlex.join(["bench", *map(portable, sys.argv[1:])])

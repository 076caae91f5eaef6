"""The `bench` command. Each command imports what it needs as it starts, so that `--help` is quick."""

import errno
import gc
import sys

import typer

from . import reporting, running, tools

app = typer.Typer(
    help="Which explanation method to trust for an image classifier, class by class, and when that changes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    running.run,
    running.plan,
    running.train,
    reporting.report,
    reporting.compare,
    tools.check,
    tools.init,
    tools.cache,
):
    app.command()(command)
app.command("list")(tools.list_entries)
app.command()(tools.schema)


def main() -> None:
    # Imports and listings make many objects and no garbage, so collecting at the usual rate only costs time.
    gc.set_threshold(50_000)
    try:
        app()
    except Exception as error:
        from bench.core import BadInput
        from bench.core.progress import say

        if isinstance(error, OSError) and error.strerror:
            advice = ". Free some space; finished work is in the cache" if error.errno == errno.ENOSPC else ""
            say(f"Error: {error.filename or 'a file'}: {error.strerror}{advice}")
        elif isinstance(error, BadInput):
            say(f"Error: {error}")
        else:
            raise
        sys.exit(2)

"""What a run says while it works, on standard error: a bar on a terminal, plain lines elsewhere."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES = 20


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(text))


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def say(text: str) -> None:
    console.print(printable(text))


def warn(text: str) -> None:
    console.print(f"Warning: {printable(text)}", style="yellow")


@contextmanager
def task(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show the progress of long work, with the time left. Yields a function that adds finished steps."""
    description = printable(description)
    if console.is_terminal:
        from rich import progress as bar

        columns = (
            bar.BarColumn(),
            bar.MofNCompleteColumn(),
            bar.TimeRemainingColumn(elapsed_when_finished=True),
        )
        title = bar.TextColumn("{task.description}", markup=False)
        with bar.Progress(title, *columns, console=console, speed_estimate_period=600) as shown:
            identity = shown.add_task(description, total=total, completed=done)
            yield lambda steps: shown.advance(identity, steps)
        return

    start = spoke = time.monotonic()
    new = 0

    def advance(steps: int) -> None:
        nonlocal spoke, new
        new += steps
        now = time.monotonic()
        if new and now - spoke > _SECONDS_BETWEEN_LINES:
            spoke = now
            left = (now - start) / new * (total - done - new)
            say(f"{description}: {done + new}/{total}, about {clock(left)} left")

    say(f"{description}: {done}/{total}")
    yield advance
    say(f"{description}: {done + new}/{total} in {clock(time.monotonic() - start)}")

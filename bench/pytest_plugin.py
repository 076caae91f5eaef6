"""The `explanation_gate` fixture. Every pytest session loads this file, so it imports nothing until used."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .api import Results
    from .reports.run import Run

_UPDATE = "--update-explanation-baselines"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("explanation-bench").addoption(
        _UPDATE, action="store_true", help="Write the baselines that explanation_gate compares with."
    )


@pytest.fixture
def explanation_gate(request: pytest.FixtureRequest) -> Callable[..., "Results"]:
    """`bench.evaluate`, which fails the test on a failed score, a broken floor, or a regression from
    `baseline`: a folder, relative to the test's file.
    """

    def evaluate(*arguments: Any, baseline: str | Path | None = None, **keywords: Any) -> "Results":
        __tracebackhide__ = True
        from . import api
        from .reports.gate.baseline import read_baseline, write_baseline

        folder = None if baseline is None else request.path.parent / baseline
        updating = request.config.getoption(_UPDATE)
        if folder and not (updating or folder.exists()):
            pytest.fail(f"There is no baseline in {folder}. Write it with: pytest {_UPDATE}", pytrace=False)
        base = read_baseline(folder) if folder and not updating else None
        results = api.evaluate(*arguments, **keywords)
        # Against itself, a run can only break a floor.
        _judge(base or results.run, results.run)
        if folder and updating:
            write_baseline(results.run, folder)
        return results

    return evaluate


def _judge(base: "Run", new: "Run") -> None:
    from io import StringIO

    from rich.console import Console

    from .reports.analysis import Analysis
    from .reports.escaping import visible
    from .reports.gate.comparison import compare
    from .reports.gate.formats import show
    from .reports.verdict import failures

    if failed := failures(Analysis(new)):
        pytest.fail("\n".join(["Some scores failed.", *map(visible, failed)]), pytrace=False)
    comparison, text = compare([base], new), StringIO()
    show(comparison, Console(file=text, width=110, color_system=None, force_jupyter=False))
    if not comparison.passed:
        pytest.fail(text.getvalue(), pytrace=False)
    if comparison.having("inconclusive"):
        warnings.warn(text.getvalue(), stacklevel=3)

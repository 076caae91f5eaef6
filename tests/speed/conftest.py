"""Collects the benchmarks' rows, and prints them as Markdown tables at the end."""

from collections import defaultdict

import pytest
from tabulate import tabulate

TABLES = pytest.StashKey[dict]()


@pytest.fixture
def report(request, benchmark):
    """`report(table, row)`. Call it before asserting, so that a disagreement does not lose a timing."""

    def add(table, row):
        request.config.stash.setdefault(TABLES, defaultdict(list))[table].append(row)
        benchmark.extra_info.update(row)

    return add


@pytest.fixture
def once(benchmark):
    """`once(work)` runs it a single time under pytest-benchmark, and gives its seconds and its result."""
    from tests.speed.bed import timed

    return lambda work: benchmark.pedantic(timed, (work,), rounds=1)


@pytest.fixture
def fair(monkeypatch):
    """The peer works in full float32, draws no progress bars, and scores all-negative maps."""
    import torch

    from tests.quantus_oracle import library

    monkeypatch.setattr(library().helpers.asserts, "assert_attributions", lambda **_: None)
    monkeypatch.setattr("lime.lime_image.tqdm", iter)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def pytest_terminal_summary(terminalreporter, config):
    for table, rows in config.stash.get(TABLES, {}).items():
        from tests.speed.bed import hardware

        text = tabulate(rows, "keys", "github", floatfmt=".3g", missingval="")
        terminalreporter.write_line(f"\n### {table}\n\n{hardware()}\n\n{text}")

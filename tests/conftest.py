import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """No test reads or fills the user's cache."""
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images that BENCH_TEST_DATA names."""
    if not os.environ.get("BENCH_TEST_DATA"):
        pytest.skip("BENCH_TEST_DATA is not set")
    return Path(os.environ["BENCH_TEST_DATA"]).absolute()


@pytest.fixture
def study(tmp_path):
    from tests.study import Study

    return Study(tmp_path)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, and returns its exit code and all that it printed."""
    from bench.cli import main

    def call(*words):
        monkeypatch.setattr("sys.argv", ["bench", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return call


@pytest.fixture
def no_report(monkeypatch):
    """Leaves out the drawing of the report, for tests that run many times and are not about it."""
    monkeypatch.setattr("bench.reports.render.render", lambda run, folder, paper=False: None)

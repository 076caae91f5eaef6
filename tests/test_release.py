"""The wheel, and what earlier releases left on users' disks."""

import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from bench.reports.folder import read_run
from bench.reports.run import COLUMNS, FORMAT

ROOT = Path(__file__).parents[1]
FOLDERS = ("bench", "explainers", "metrics", "models", "reports", "suites")
every_format = pytest.mark.parametrize(
    "stored",
    [ROOT / "tests" / "stored" / f"format-{number}" for number in range(1, FORMAT + 1)],
    ids=lambda p: p.name,
)


def test_the_wheel_holds_every_file_under_bench_alone(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        ("" if folder == "bench" else "bench/") + path.relative_to(tmp_path).as_posix()
        for folder in FOLDERS
        for path in (tmp_path / folder).rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").iterdir())) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_pinned_versions_meet_the_bounds():
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (
        line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")
    )
    pins = {
        canonicalize_name(name): version
        for name, version in (line.split(";")[0].split("==") for line in lines)
    }
    for text in [
        *project["dependencies"],
        *(one for extra in project["optional-dependencies"].values() for one in extra),
    ]:
        wanted = Requirement(text)
        assert pins[canonicalize_name(wanted.name)].strip() in wanted.specifier, text
    assert "opencv-python" not in pins and "opencv-python-headless" in pins


@every_format
def test_a_stored_run_opens_whole(stored, cli, tmp_path):
    assert cli("report", stored / "run", "--out", tmp_path, "--no-paper")[0] == 0
    run = read_run(tmp_path)
    assert all(len(run.table(name)) for name in COLUMNS)
    columns = ["model", "metric", "class", "explainer", "n", "mean"]
    then, now = (pd.read_csv(folder / "leaderboard.csv")[columns] for folder in (stored / "run", tmp_path))
    pd.testing.assert_frame_equal(now, then)


@every_format
def test_stored_weights_are_found_and_not_trained_again(stored, cli, study, no_report):
    shutil.copytree(stored / "weights", study.folder / "cache" / "weights")
    words = ("--data", study.folder / "images", "--cache", study.folder / "cache", "--out", study.out)
    code, printed = cli("run", stored / "suite.yaml", *words, "--device", "cpu")
    assert (code, "Training" in printed) == (0, False)
    then, now = (read_run(folder).table("predictions") for folder in (stored / "run", study.out))
    assert now["probabilities"].explode().tolist() == pytest.approx(
        then["probabilities"].explode().tolist(), abs=1e-5
    )

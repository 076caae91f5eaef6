"""The starter and the example, from their files to a leaderboard."""

import shutil
from pathlib import Path

import pytest

import bench
from bench.check import check_plugin
from bench.starter import write_starter

EXAMPLE = Path(__file__).parents[1] / "examples" / "new_method"
SMALLER = ["data.images=240", "data.per_class=2"]


def passes_every_check(use):
    return {finding.level for finding in check_plugin(use)} == {"pass"}


def means(results, metric):
    board = results.leaderboard
    return board[(board["metric"] == metric) & (board["class"] == "all")].set_index("explainer")["mean"]


def test_the_starter_passes_its_checks_and_runs(tmp_path, monkeypatch):
    suite, plugin = write_starter(tmp_path / "new" / "study")
    monkeypatch.chdir(suite.parent)
    assert passes_every_check(f"{plugin}:my_explainer")
    assert passes_every_check(f"{plugin}:my_metric")
    results = bench.run(suite, set=SMALLER)
    assert set(results.scores["status"]) == {"ok"}
    fall = means(results, "my_metric")
    assert fall["my_explainer"] > fall["random"]


def test_the_starter_writes_nothing_where_one_of_its_files_exists(tmp_path):
    (tmp_path / "my_method.py").write_text("mine")
    with pytest.raises(bench.BadInput, match=r"my_method\.py already exists"):
        write_starter(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("my_method.py", "mine")]


def test_a_file_in_place_of_the_folder_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(bench.BadInput, match="cannot write"):
        write_starter(tmp_path / "file")


def test_the_example_takes_a_new_method_to_the_leaderboard(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))
    assert passes_every_check("blur_path.py:blur_path")
    results = bench.run("suite.yaml", set=SMALLER)
    assert "failed" not in set(results.scores["status"])
    error, heldout = means(results, "completeness"), means(results, "fidelity_heldout")
    assert error["blur_path"] < min(0.05, error["blur_path_2_steps"])
    assert heldout["blur_path"] > heldout["blurred_random"]

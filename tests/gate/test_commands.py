import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.core.budget import OutOfTime
from bench.reports.folder import read_run, write_run
from tests.gate.edits import edited, moved, with_record
from tests.reports.made_up import made_up, spoil

WORKFLOW = Path(__file__).parents[2] / "examples/ci/explanations.yml"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = made_up(extras=True)
    runs = {
        "base": run,
        "worse": moved(run, "metric == 'insertion'", -1),
        "other": made_up(per_class=3),
        "partial": edited(run, partial=True),
    }
    for name, one in runs.items():
        write_run(one, Path(name))


def test_exit_codes(folders, cli):
    pairs = ["base base", "worse base", "base worse", "base partial", "base other", "partial base", "base no"]
    assert [cli("compare", *pair.split())[0] for pair in pairs] == [0, 0, 1, 1, 2, 2, 2]


def test_compare_writes_every_format_and_imports_no_torch(folders):
    script = "import sys, bench.cli\ntry: bench.cli.main()\nfinally: print('torch' in sys.modules)"
    words = [sys.executable, "-c", script, "compare", "base", "worse", "--out", "c"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.endswith("Failed: 3 cells regressed\nFalse\n")
    assert {path.suffix for path in Path("c").iterdir()} == {".md", ".xml", ".json", ".html"}


def test_only_its_own_files_or_a_named_one_are_replaced(folders, cli):
    assert [cli("compare", "base", new, "--out", "c")[0] for new in ("worse", "base")] == [1, 0]
    assert json.loads(Path("c/comparison.json").read_text())["passed"]
    (mine := Path("c/comparison.md")).write_text("mine")
    code, printed = cli("compare", "base", "base", "--out", "c")
    assert (code, mine.read_text()) == (2, "mine") and "no comparison wrote" in printed
    assert cli("compare", "base", "base", "--markdown", mine)[0] == 0
    assert "Passed" in mine.read_text()


def test_a_baseline_has_no_images_or_folders_and_still_compares_and_reports(folders, cli):
    run = spoil(
        made_up(extras=True), "explainer == 'poor'", "undefined", "no '/home/ann/x.npy' or C:\\ann\\y"
    )
    write_run(with_record(run, "metrics", "deletion", options={"table": "/home/ann/t.csv"}), Path("run"))
    assert cli("report", "run", "--baseline-out", "kept")[0] == 0
    kept = read_run(Path("kept"))
    assert set(kept.tables) == {"scores", "predictions", "costs"}
    assert set(kept.scores["detail"]) == {"", "no 'x.npy' or y"}
    assert "/home" not in Path("kept/run.json").read_text()
    assert cli("compare", "kept", "run")[0] == 0
    assert cli("report", "kept", "--no-paper")[0] == 0 and Path("kept/report.html").exists()
    assert cli("report", "base", "--baseline-out", "kept")[0] == 0


def test_a_baseline_replaces_no_run_and_comes_from_no_partial_one(folders, cli):
    for source, target in (("base", "base"), ("base", "worse"), ("partial", "kept")):
        assert cli("report", source, "--baseline-out", target)[0] == 2
    assert "gallery/maps" in read_run(Path("worse")).tables and not Path("kept").exists()


@pytest.fixture
def gated(study, cli, no_report):
    """Runs the study against its baseline."""
    study.run()
    assert cli("report", study.out, "--baseline-out", study.folder / "kept")[0] == 0
    study.calls()
    return lambda *words: cli(
        "run", study.path, "--out", study.out, "--baseline", study.folder / "kept", *words
    )


def test_run_compares_in_one_step(study, gated):
    assert gated()[0] == 0
    assert gated("--set", "seed=1")[0] == 0
    code, printed = gated("--set", "explainers=[methods.py:gradient]")
    assert code == 1 and "The explainer noise is gone" in printed
    assert "Failed" in (study.out / "comparison.md").read_text()


def test_what_cannot_be_compared_is_refused_before_any_work(study, gated):
    for words, reason in {
        ("--out", study.folder / "kept"): "its own baseline",
        ("--baseline", study.folder): "not a run folder",
        ("--shard", "1/2"): "a shard",
        ("--set", "target=label"): "`target` was",
        ("--set", "data.per_class=2"): "different images",
        ("--set", "metrics.lipschitz.pairs=predicted"): "other settings",
        ("--set", "gate.tolerances.lipshitz=1"): "did you mean 'lipschitz'",
        ("--set", "gate.floors=[{metric: total, at: 0, explainers: [nose]}]"): "did you mean 'noise'",
        ("--set", "gate.floors=[{metric: total, at: 0, classes: [aa]}]"): "did you mean 'a'",
    }.items():
        code, printed = gated("--set", "seed=1", *words)
        assert (code, study.calls()) == (2, {}) and reason in printed


def test_a_run_that_stops_with_no_result_fails_and_leaves_no_old_verdict(study, gated, monkeypatch):
    def stop(*_):
        raise OutOfTime

    assert gated()[0] == 0 and (study.out / "comparison.md").exists()
    monkeypatch.setattr("bench.running.work.Work.compute", stop)
    assert gated("--set", "seed=1")[0] == 1
    assert not list(study.out.glob("comparison.*"))


@pytest.mark.skipif(not shutil.which("actionlint"), reason="no actionlint on the PATH")
def test_the_workflow_is_valid():
    done = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")

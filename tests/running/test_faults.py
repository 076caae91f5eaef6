"""Real faults, in real processes: none may lose work or bend a score."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from bench.reports.folder import read_run
from tests.isolated import isolated
from tests.study import Study, assert_same_scores

KILLS = 20

# Imports once, and forks a run for each line that it reads, so that every kill lands in the run's own work.
FORKING = """
import os, sys, torch, torch.optim, torch._dynamo, captum.attr, matplotlib.figure
import bench.cli, bench.running.runner, bench.reports.render, bench.reports.terminal, bench.work.worker
sys.argv[0] = "bench"
for _ in sys.stdin:
    child = os.fork()
    if not child:
        os.dup2(2, 1)
        bench.cli.main()
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A suite that trains, and the scores of an undisturbed run of it."""
    study = Study(tmp_path_factory.mktemp("trained"))
    study.write(
        data={"use": "synthetic", "size": [16, 16], "images": 120, "per_class": 4},
        models=[{"use": "paper_cnn", "train": {"epochs": 4, "batch_size": 8, "augment": True}}],
        explainers=[{"use": "lime", "samples": 30}, "others.py:noise"],
        metrics=["lipschitz", "stability", {"use": "deletion", "steps": 5}],
    )
    words = ("run", study.path, "--device", "cpu")
    assert study.shell(*words, "--no-cache", "--out", study.out).returncode == 0
    return study, words, read_run(study.out).scores


def test_kill_9_at_random_moments(trained, tmp_path):
    study, words, expected = trained
    cache, out = tmp_path / "cache", tmp_path / "out"
    study.calls()

    def written(section):
        return {
            (path, path.stat().st_mtime_ns)
            for path in cache.glob(f"{section}/**/[0-9a-f]*")
            if path.is_file()
        }

    def stage_reached(stage, before):
        try:
            return (
                (out / ".run.unfinished" / "scores.parquet").exists()
                if stage == "writing"
                else written(stage) - before
            )
        except FileNotFoundError:  # A file went while it was being looked at.
            return False

    draws = random.Random(0)
    stages = ["checkpoints"] * 7 + ["maps"] * 8 + ["writing"] * 5
    assert len(stages) == KILLS
    with subprocess.Popen(
        [sys.executable, "-c", FORKING, *map(str, words), "--cache", cache, "--out", out],
        env=os.environ | {"BENCH_CHECKPOINT_SECONDS": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as parent:

        def start():
            print(file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        for stage in stages:
            before = written(stage)
            shutil.rmtree(out / ".run.unfinished", ignore_errors=True)
            child = start()
            while not stage_reached(stage, before):
                os.kill(child, 0)  # Raises if the run ended before this stage.
                time.sleep(0.002)
            time.sleep(draws.uniform(0, 0.2 if stage == "writing" else 0.01))
            os.kill(child, signal.SIGKILL)
            assert int(parent.stdout.readline()) == -signal.SIGKILL
        start()
        assert int(parent.stdout.readline()) == 0
    assert_same_scores(read_run(out).scores, expected)
    # Two calls for each image, by `stability`. A kill loses the calls of at most one image.
    assert study.calls()["noise"] <= 2 * 12 + 2 * stages.count("maps")


def test_two_runs_share_a_cache_and_a_run_folder(trained, tmp_path):
    study, words, expected = trained
    command = study.command(*words, "--cache", tmp_path / "cache", "--out", tmp_path / "out")
    runs = [
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    said = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], said
    assert sum("Training paper_cnn" in text for text in said) == 1
    assert_same_scores(read_run(tmp_path / "out").scores, expected)


def test_ctrl_c_leaves_a_partial_run(study):
    (study.folder / "stop.py").write_text(
        "import os, signal\ncalls = []\ndef stop(model, images, targets):\n    calls.append(1)\n"
        "    if len(calls) == 5:\n        os.kill(os.getpid(), signal.SIGINT)\n    return images"
    )
    # A background job inherits SIGINT as ignored.
    ended = study.shell(
        "run",
        study.write(explainers=["stop.py:stop"]),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (ended.returncode, "PARTIAL" in ended.stdout, "Traceback" in ended.stderr) == (130, True, False)
    assert read_run(study.folder / "runs" / "suite").scores["image"].nunique() == 4


def test_a_full_disk_and_a_read_only_folder(trained, tmp_path):
    study, words, expected = trained
    shutil.copytree(study.out, tmp_path / "old")
    script = """
        mkdir small fixed roomy
        mount -t tmpfs -o size=1m none small && mount -t tmpfs -o ro none fixed || exit 9
        "$@" --cache cache --out fixed 2> fixed.txt; echo $?
        "$@" --cache small --out out 2> cache.txt; echo $?
        cp -R small/. cache
        mount -t tmpfs -o size=4m none roomy && cp -R old roomy/out
        echo stale >> roomy/out/leaderboard.md
        cat /dev/zero > roomy/filler
        "$@" --cache cache --out roomy/out 2> out.txt; echo $?
        cp -R roomy/out kept && rm roomy/filler
        "$@" --cache cache --out roomy/out > /dev/null; echo $?
        cp -R roomy/out new
    """
    ended = isolated(["sh", "-c", script, "sh", *study.command(*words)], cwd=tmp_path)
    assert ended.stdout.split() == ["2", "2", "2", "0"], ended.stderr
    for log, cause in (("fixed", "Read-only"), ("cache", "No space left"), ("out", "No space left")):
        text = (tmp_path / f"{log}.txt").read_text()
        assert cause in text and "Traceback" not in text, text
    assert "Preparing" not in (tmp_path / "fixed.txt").read_text()
    assert (tmp_path / "kept" / "run.json").read_bytes() == (tmp_path / "old" / "run.json").read_bytes()
    for folder in ("kept", "new"):
        assert_same_scores(pd.read_parquet(tmp_path / folder / "scores.parquet"), expected)

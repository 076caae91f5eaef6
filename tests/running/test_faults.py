"""Real faults, in real processes: none may lose work or bend a score."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

from bench.reports.folder import read_run
from tests.isolated import isolated
from tests.study import Study, assert_same_scores

# Imports once, and forks a run for each line that it reads. A line names a folder and a count, and the run is
# killed just as it makes that many writes or renames there. So no kill depends on the speed of the machine.
FORKING = """
import os, signal, sys, torch, torch.optim, torch._dynamo
import bench.cli, bench.running.runner, bench.reports.render, bench.reports.terminal, bench.work.worker

def watch(event, arguments):
    global left
    if (event == "os.rename" or event == "open" and arguments[2] & os.O_WRONLY) and folder in str(arguments):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)

sys.argv[0] = "bench"
for line in sys.stdin.read().splitlines():
    if not os.fork():
        folder, left = line.split()[0], int(line.split()[1])
        os.dup2(2, 1)
        sys.addaudithook(watch)
        bench.cli.main()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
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
    study.calls()
    draws = random.Random(0)
    stages = ["/checkpoints/"] * 7 + ["/maps/", "/scores/"] * 4 + [".run.unfinished"] * 4 + [".run.committed"]
    moments = [f"{folder} {draws.randint(2, 5)}" for folder in stages]
    ended = subprocess.run(
        [sys.executable, "-c", FORKING, *words, "--cache", tmp_path / "cache", "--out", tmp_path / "out"],
        input="\n".join([*moments, "nowhere 1"]),
        env=os.environ | {"BENCH_CHECKPOINT_SECONDS": "0"},
        capture_output=True,
        text=True,
    )
    assert [int(code) for code in ended.stdout.split()] == [-signal.SIGKILL] * 20 + [0], ended.stderr
    assert_same_scores(read_run(tmp_path / "out").scores, expected)
    # Each training went on from a later step than some before it, and none began again.
    resumed = [
        int(step) for step in re.findall(r"Training paper_cnn: (\d+)/\d+$", ended.stderr, re.MULTILINE)
    ]
    assert resumed == sorted(resumed) and resumed[-1] > 0
    # Two calls for each image, by `stability`. Each of the eight kills there loses one image's at most.
    assert study.calls()["noise"] <= 2 * 12 + 2 * 8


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

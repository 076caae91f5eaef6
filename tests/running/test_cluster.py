"""Ray, always in a network namespace that has only loopback."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bench import BadInput
from bench.reports.folder import read_run
from bench.running.cluster import Cluster, _sized
from tests.isolated import isolated
from tests.study import Study, assert_same_scores

pytest.importorskip("ray")

# On a worker, the second call kills its process and the sixth asks for a node to be killed.
FRAGILE = """
import os, pathlib, time
from helper import SCALE

def fragile(model, images, targets):
    if "CALLS" in os.environ:
        with open(os.environ["CALLS"], "a+") as calls:
            print(os.getpid(), file=calls, flush=True)
            calls.seek(0)
            count = len(calls.readlines())
        if count == 2:
            os.kill(os.getpid(), 9)
        if count == 6:
            pathlib.Path(os.environ["LOSE_NODE"]).touch()
        time.sleep(0.3)
    return SCALE * images * float(pathlib.Path(__file__).with_name("factor.txt").read_text())
"""


@pytest.fixture
def environment():
    with TemporaryDirectory(prefix="ray") as short:  # A socket's path has at most 107 bytes.
        yield os.environ | {"RAY_TMPDIR": short, "HOME": short, "LOSE_NODE": f"{short}/lose"}


@pytest.fixture
def study(tmp_path, no_report):
    study = Study(tmp_path, per_class=5)
    (tmp_path / "fragile.py").write_text(FRAGILE)
    (tmp_path / "factor.txt").write_text("3")
    study.write(
        data={"use": "synthetic", "size": [12, 16], "images": 60, "class_count": 2, "per_class": 5},
        models=["models.py:net", {"use": "linear", "train": {"epochs": 1}}],
        explainers=[{"use": "fragile.py:fragile", "depends": "factor.txt"}, {"use": "lime", "samples": 20}],
        metrics=["others.py:total", "lipschitz", "stability_rank", "relevance_rank"],
    )
    return study


def test_two_nodes_give_one_process_scores_though_a_worker_and_a_node_are_lost(study, environment):
    calls = Path(environment["RAY_TMPDIR"], "calls")
    words = ["run", study.path, "--out", "on-ray", "--cache", "cache"]
    script = Path(__file__).with_name("two_nodes.py")
    ended = isolated(
        [sys.executable, script, *words], cwd=study.folder, env=environment | {"CALLS": str(calls)}
    )
    assert ended.returncode == 0, ended.stderr
    assert "killed a node" in ended.stdout and len(set(calls.read_text().split())) >= 2
    assert study.calls() == {}  # The workers wrote to their own copies of the folder.

    on_ray = read_run(study.folder / "on-ray").scores
    assert_same_scores(study.run(options={"cache": study.folder / "cache"}).scores, on_ray)
    assert study.calls() == {}  # All came back into the driver's cache.
    assert_same_scores(on_ray, study.run().scores, rtol=1e-4)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_local_cluster_starts_no_dashboard_or_statistics(study, environment, device):
    study.write(models=["models.py:net"])
    command = study.command(
        "run", study.path, "--out", "on-ray", "--ray", "local", "--device", device, "--no-cache"
    )
    ended = isolated(command, cwd=study.folder, env=environment)
    assert ended.returncode == 0, ended.stderr
    logs = {path.name for path in Path(environment["RAY_TMPDIR"]).glob("ray/session_2*/logs/*")}
    assert "raylet.out" in logs and "dashboard.log" not in logs
    assert_same_scores(
        read_run(study.folder / "on-ray").scores, study.run(options={"device": device}).scores, rtol=1e-4
    )


def test_workers_follow_the_gpus_or_else_the_cores():
    nodes = [{"CPU": 16, "GPU": 2}, {"CPU": 12, "GPU": 4}, {"CPU": 8}]
    assert _sized(nodes, "auto") == Cluster("cuda", 6, 3)
    assert _sized(nodes, "cpu") == Cluster("cpu", 36, 1)
    with pytest.raises(BadInput, match="no GPU"):
        _sized(nodes[2:], "cuda")

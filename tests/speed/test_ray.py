"""Two one-core Ray workers against one, with the cluster's start and the report included."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from ruamel.yaml import YAML

from bench.reports.folder import read_run
from bench.suite.suite import shipped_suites
from tests.isolated import isolated
from tests.study import assert_same_scores

pytest.importorskip("ray")


def test_two_workers(real_data, tmp_path, benchmark, report):
    suite = YAML(typ="safe").load(shipped_suites()["ham10000"])
    split = (real_data / "trained" / "split.csv").read_text().splitlines()
    (tmp_path / "split.csv").write_text(
        "\n".join(split[:1] + [row for row in split if row.endswith("test")][::4])
    )
    suite["data"] |= {"root": str(real_data / "ham10000"), "split": "split.csv", "per_class": 2}
    suite["models"] = [{"use": "paper_cnn", "weights": str(real_data / "trained" / "paper_cnn.safetensors")}]
    path = tmp_path / "suite.yaml"
    path.write_text(json.dumps(suite))
    subprocess.run([sys.executable, "-m", "bench", "train", path, "--cache", tmp_path / "ready"], check=True)

    def run(workers):
        cache = shutil.copytree(tmp_path / "ready", tmp_path / f"cache-{workers}")
        command = [
            sys.executable,
            Path(__file__).with_name("on_ray.py"),
            path,
            tmp_path / str(workers),
            cache,
        ]
        with TemporaryDirectory(prefix="ray") as short:
            settings = {"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": workers}), "RAY_TMPDIR": short}
            ended = isolated(command, timeout=1800, env=os.environ | settings)
        assert ended.returncode == 0 and f"Ray: {workers} workers" in ended.stderr, ended.stderr
        return json.loads(ended.stdout.splitlines()[-1])

    one, two = run(1), benchmark.pedantic(run, (2,), rounds=1)
    units = two["units"]
    row = {
        "units": units,
        "one worker, s": one["seconds"],
        "two workers, s": two["seconds"],
        "ratio": one["seconds"] / two["seconds"],
        "target": 1.7,
        "kB sent a unit": two["sent"] / units / 1000,
        "kB returned a unit": two["returned"] / units / 1000,
        "driver's CPU seconds a unit": two["driver"] / units,
    }
    report("Ray", row)
    assert_same_scores(read_run(tmp_path / "2").scores, read_run(tmp_path / "1").scores, rtol=1e-5)

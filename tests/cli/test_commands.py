import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench.reports.folder import read_run
from tests.study import assert_same_scores

ROOT = Path(__file__).parents[2]


def imports_torch(*words, cwd=None):
    code = "import atexit, sys, bench.cli\natexit.register(lambda: print('torch' in sys.modules))\n"
    code += "bench.cli.main()"
    ended = subprocess.run(
        [sys.executable, "-c", code, *map(str, words)], capture_output=True, text=True, cwd=cwd
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.split()[-1] == "True"


def test_a_run_writes_its_files_and_fits_80_columns(study, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(study.folder)
    code, printed = cli("run", study.write().name)
    out = study.folder / "runs" / "suite"
    assert code == 0 and "balanced" in printed.lower() and "lipschitz" in printed
    assert max(len(line) for line in printed[printed.index("Computed") :].splitlines()) <= 80
    assert {"scores.parquet", "leaderboard.csv", "leaderboard.md", "run.json", "report.html"} <= {
        p.name for p in out.iterdir()
    }
    assert list(pd.read_csv(out / "leaderboard.csv"))[:10] == [
        "model",
        "metric",
        "class",
        "explainer",
        "n",
        "mean",
        "std",
        "ci_low",
        "ci_high",
        "rank",
    ]
    assert json.loads((out / "run.json").read_text())["command"] == "bench run suite.yaml"


def test_a_failing_cell_exits_1_and_the_rest_is_written(study, cli):
    (study.folder / "bad.py").write_text("def bad(model, images, targets):\n    return 1 / 0")
    code, printed = cli("run", study.write(explainers=["bad.py:bad", "edges"]), "--out", study.out)
    assert (code, "ZeroDivisionError" in printed) == (1, True)
    statuses = read_run(study.out).scores.groupby("explainer")["status"].unique().map(list).to_dict()
    assert statuses == {"bad": ["failed"], "edges": ["ok"]}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "dmo"], "did you mean 'demo'"),
        (["run", "demo", "--budget", "soon"], "30m"),
        (["run", "demo", "--shard", "0/2"], "I/N"),
        (["run", "demo", "--device", "tpu"], "cuda:N"),
        (["run", "demo", "--device", "cuda:99"], "CUDA devices"),
        (["run", "ham10000", "--data", "nowhere"], "nowhere"),
        (["plan", "demo", "--set", "seed=\x1b[2Jx"], "--set seed=\\x1b"),
        (["report", "nowhere"], "not a run folder"),
    ],
)
def test_bad_input_exits_2_with_its_cause(cli, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    code, printed = cli(*words)
    assert (code, cause in printed) == (2, True), printed


def test_a_model_near_chance_is_announced_before_it_is_explained(study, cli, no_report):
    (study.folder / "flat.py").write_text(
        "from torch import nn\ndef flat():\n    net = nn.Sequential(nn.Flatten(), nn.Linear(576, 2))\n"
        "    nn.init.zeros_(net[1].weight)\n    return net"
    )
    _, printed = cli("run", study.write(models=["flat.py:flat"]), "--out", study.out)
    assert printed.index("Warning: flat is near chance") < printed.index("Explaining")


def test_plan_counts_what_is_cached_and_stores_no_cell(study, cli, no_report):
    def cached():
        code, printed = cli("plan", study.write(), "--device", "cpu")
        assert code == 0 and "Expected time" in printed
        return re.search(r"Cached: (\d+) of (\d+) maps, and (\d+) of (\d+)", printed).groups()

    assert cached() == cached() == ("0", "12", "0", "12")
    study.run()
    study.suite["explainers"].append("edges")
    assert cached() == ("12", "18", "12", "18")


def test_exported_maps_score_alike_when_they_are_read_back(study, no_report):
    metrics = ["others.py:total", "lipschitz", "fidelity_heldout", "stability"]
    explainers = [{"use": "lime", "samples": 30}]
    made = study.run(
        explainers=explainers, metrics=metrics, options={"export_maps": study.folder / "maps"}
    ).scores
    assert np.load(study.folder / "maps" / "net" / "lime" / "0.npy").shape == (12, 16)
    read = study.run(explainers=[{"use": "precomputed", "root": "maps/net/lime", "name": "lime"}]).scores
    assert_same_scores(read.query("metric != 'stability'"), made.query("metric != 'stability'"))
    assert set(read.query("metric == 'stability'")["status"]) == {"not_applicable"}


def test_reading_commands_and_a_cached_run_import_no_torch(study, cli):
    study.write(
        data={"use": "synthetic", "size": [12, 16], "images": 30, "per_class": 2},
        models=[{"use": "linear", "train": {"epochs": 1}}],
        explainers=["edges"],
        metrics=["lipschitz"],
    )
    run = ("run", study.path, "--out", study.out, "--device", "cpu")
    assert cli(*run)[0] == 0
    for words in (["--help"], ["list", "metrics"], run, ["report", study.out, "--no-paper"]):
        assert not imports_torch(*words), words


@pytest.mark.parametrize(
    ("words", "page"), [(["list", "--markdown"], "catalogue.md"), (["schema"], "suite.schema.json")]
)
def test_generated_pages_are_current(cli, words, page):
    assert cli(*words) == (0, (ROOT / "docs" / page).read_text(encoding="utf-8")), "run `make pages`"

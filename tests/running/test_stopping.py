"""A budget or Ctrl-C leaves a valid partial run, and the same command goes on from there."""

import json
from itertools import count

import pandas as pd
import pytest

from bench.core.budget import Budget, OutOfTime, seconds_in
from tests.study import assert_same_scores


def stop_after(monkeypatch, results, error):
    checks = count(1)

    def check(self):
        if next(checks) == results:
            raise error

    monkeypatch.setattr(Budget, "check", check)


@pytest.mark.parametrize(("error", "code"), [(OutOfTime, 0), (KeyboardInterrupt, 130)])
def test_a_stopped_run_is_partial_and_resumes(study, cli, monkeypatch, error, code):
    assert cli("train", study.write())[0] == 0
    stop_after(monkeypatch, 4 * 4 + 1, error)  # Four images of two maps and two scores, and one more map.
    ended, printed = cli("run", study.path, "--out", study.out)
    assert (ended, "PARTIAL" in printed) == (code, True)
    assert json.loads((study.out / "run.json").read_text())["partial"]
    scores = pd.read_parquet(study.out / "scores.parquet")
    assert scores.groupby("label")["image"].nunique().to_dict() == {"a": 2, "b": 2}
    assert set(scores["status"]) == {"ok"}
    assert set(pd.read_csv(study.out / "leaderboard.csv").query("`class` == 'all'")["n"]) == {4}

    study.calls()
    resumed = study.run(options={"device": "auto"})
    assert study.calls() == {"gradient": 1, "noise": 2, "total": 4}
    assert not resumed.partial
    assert_same_scores(resumed.scores, study.run(options={"cache": False, "device": "auto"}).scores)


def test_a_stop_before_any_image_leaves_the_old_run(study, cli, no_report):
    study.run()
    before = (study.out / "run.json").read_bytes()
    code, printed = cli("run", study.write(seed=1), "--out", study.out, "--budget", "0s")
    assert (code, "no result yet" in printed) == (0, True)
    assert (study.out / "run.json").read_bytes() == before


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("90s", 90), ("1.5m", 90), ("1h30m", 5400)])
def test_durations(text, seconds):
    assert seconds_in(text) == seconds

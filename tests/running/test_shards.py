import shutil

import pandas as pd
import pytest

from bench.reports.folder import read_run
from tests.study import assert_same_scores

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def shards(study, cli):
    def run(count, which=None, **changes):
        folders = []
        for index in which or range(1, count + 1):
            folders.append(study.folder / f"shard-{index}-{count}-{len(changes)}")
            cache = study.folder / f"cache-{index}"  # As on machines of their own.
            words = ("--shard", f"{index}/{count}", "--out", folders[-1], "--cache", cache, "--device", "cpu")
            assert cli("run", study.write(**changes), *words)[0] == 0
            shutil.rmtree(cache)
        return folders

    return run


@pytest.mark.parametrize("count", [1, 4, 7])
def test_merged_shards_equal_one_process(study, shards, cli, count):
    study.suite["explainers"] += [{"use": "lime", "samples": 20}]
    study.suite["metrics"] += ["stability", "deletion", "pointing_game"]
    folders = shards(count)
    assert cli("report", *reversed(folders), "--out", study.folder / "merged")[0] == 0
    merged, whole = read_run(study.folder / "merged"), study.run().run
    assert_same_scores(merged.scores, whole.scores)
    assert (merged.scores.query("metric == 'lipschitz'")["status"] == "ok").any()
    assert not merged.manifest.partial and merged.manifest.shard is None
    for name in ("predictions", "curves", "partners", "agreement", "gallery/maps"):
        pd.testing.assert_frame_equal(merged.table(name), read_run(study.out).table(name))


def test_wrong_sets_of_shards_are_refused(study, shards, cli):
    one, two = shards(2)
    (of_three,) = shards(3, [2])
    study.run()
    (reseeded,) = shards(2, [2], seed=5)
    for folders, cause in [
        ([one], "missing: 2/2"),
        ([one, one, two], "given twice"),
        ([one, of_three], "one of 3 shards"),
        ([one, reseeded], "different runs"),
        ([one, study.out], "not a shard"),
    ]:
        code, printed = cli("report", *folders, "--out", study.folder / "merged")
        assert (code, cause in printed) == (2, True), printed
    next(path for path in (two / "shard" / "maps").rglob("*") if path.is_file()).write_bytes(b"cut")
    code, printed = cli("report", one, two, "--out", study.folder / "merged")
    assert (code, "damaged" in printed) == (2, True)


def test_a_shard_never_trains(study, cli):
    study.write(
        data={"use": "synthetic", "size": [12, 16], "images": 30},
        models=[{"use": "linear", "train": {"epochs": 1}}],
    )
    words = ("run", study.path, "--shard", "1/2", "--out", study.out)
    code, printed = cli(*words)
    assert (code, "bench train" in printed) == (2, True)
    assert cli("train", study.path)[0] == 0
    assert cli(*words)[0] == 0


def test_a_plugin_set_metric_runs_at_the_merge_only_from_the_suite(study, shards, cli):
    (study.folder / "sets.py").write_text(
        "import bench\n@bench.metric(higher_is_better=True, scope='set')\n"
        "def count(members):\n    return [len(members.ids)] * len(members.ids)"
    )
    words = ("report", *shards(2, metrics=["sets.py:count"]), "--out", study.out)
    code, printed = cli(*words)
    assert (code, "--suite" in printed) == (2, True)
    assert cli(*words, "--suite", study.path)[0] == 0
    assert set(read_run(study.out).scores["value"]) == {6}

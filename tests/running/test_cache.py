"""What is computed again, and what is not."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import bench
from tests.study import MODELS, assert_same_scores

pytestmark = pytest.mark.usefixtures("no_report")
EVERYTHING = {"gradient": 6, "noise": 6, "total": 12}


@pytest.fixture
def first(study, no_report):
    results = study.run()
    assert study.calls() == EVERYTHING
    return results.scores


def totals(scores, explainer):
    return scores.query("metric == 'total' and explainer == @explainer")["value"].to_numpy()


@pytest.mark.parametrize("folder", ["out", "elsewhere"])
def test_an_unchanged_run_computes_nothing(study, first, folder):
    assert_same_scores(study.run(options={"out": study.folder / folder}).scores, first)
    assert study.calls() == {}


def test_no_cache_computes_everything_and_stores_nothing(study, first):
    stored = sorted(Path(os.environ["BENCH_CACHE"]).rglob("*"))
    study.run(seed=1, options={"cache": False})
    assert sorted(Path(os.environ["BENCH_CACHE"]).rglob("*")) == stored
    study.calls()
    assert_same_scores(study.run(seed=0, options={"cache": False}).scores, first)
    assert study.calls() == EVERYTHING


def test_a_new_explainer_computes_only_its_cells(study, first):
    scores = study.run(explainers=[*study.suite["explainers"], "edges"]).scores
    assert study.calls() == {"total": 6}
    assert_same_scores(scores.query("explainer != 'edges'"), first)


def test_a_new_metric_reuses_the_maps(study, first):
    scores = study.run(metrics=[*study.suite["metrics"], "deletion"]).scores
    assert study.calls() == {}
    assert (scores.query("metric == 'deletion'")["status"] == "ok").sum() == 12


def test_renaming_an_entry_computes_nothing(study, first):
    scores = study.run(explainers=[{"use": "methods.py:gradient", "name": "mine"}]).scores
    assert study.calls() == {}
    assert np.array_equal(totals(scores, "mine"), totals(first, "gradient"))


def test_an_edited_helper_recomputes_the_plugin_that_imports_it(study, first):
    (study.folder / "helper.py").write_text("SCALE = 2")  # The same size, and perhaps the same second.
    scores = study.run().scores
    assert study.calls() == {"gradient": 6, "total": 6}
    assert totals(scores, "gradient") == pytest.approx(2 * totals(first, "gradient"))


@pytest.mark.parametrize(
    "importing",
    [
        "def scale():\n    from deep.inner import SCALE\n    return SCALE",
        "import importlib\ndef scale():\n    return importlib.import_module('deep.inner').SCALE",
        "import importlib\ninner = importlib.import_module('deep' + '.inner')\nscale = lambda: inner.SCALE",
        "import sys, os\nsys.path.append(os.path.dirname(__file__) + '/deep')\nimport inner\nsys.path.pop()\n"
        "scale = lambda: inner.SCALE",
    ],
)
def test_an_edit_is_seen_however_the_helper_is_imported(study, importing):
    (study.folder / "deep").mkdir()
    (study.folder / "scaled.py").write_text(
        f"{importing}\ndef scaled(m, images, t):\n    return scale() * images"
    )
    values = []
    for scale in (1, 3):
        (study.folder / "deep" / "inner.py").write_text(f"SCALE = {scale}")
        values.append(totals(study.run(explainers=["scaled.py:scaled"]).scores, "scaled"))
    assert values[1] == pytest.approx(3 * values[0])


def test_a_plugin_in_a_package_follows_its_relative_imports(study):
    (study.folder / "lab").mkdir()
    (study.folder / "lab" / "__init__.py").touch()
    (study.folder / "lab" / "maps.py").write_text(
        "from . import k\ndef mine(m, images, t):\n    return k.K * images"
    )
    values = []
    for scale in (1, 3):
        (study.folder / "lab" / "k.py").write_text(f"K = {scale}")
        values.append(totals(study.run(explainers=["lab.maps:mine"]).scores, "mine"))
    assert values[1] == pytest.approx(3 * values[0])


def test_an_option_recomputes_its_entry(study, first):
    study.run(explainers=[{"use": "methods.py:gradient", "power": 2}, "others.py:noise"])
    assert study.calls() == {"gradient": 6, "total": 6}
    study.run(explainers=[{"use": "methods.py:gradient", "power": 1}, "others.py:noise"])
    assert study.calls() == {}


@pytest.mark.parametrize(
    ("annotation", "values", "scale"),
    [
        ("enum.Enum('Size', {'small': 1, 'large': 3})", [1, 3], "option.value"),
        ("dataclasses.make_dataclass('Size', [('k', int)])", [{"k": 1}, {"k": 3}], "option.k"),
        ("set[int]", [[1], [3]], "min(option)"),
        ("dict[str, Path]", [{"k": "one/k"}, {"k": "three/k"}], "int(option['k'].read_text())"),
        ("list[Path] | None", [["one/k"], ["three/k"]], "int(option[0].read_text())"),
    ],
)
def test_an_option_of_any_type_is_in_the_key(study, annotation, values, scale):
    for folder, content in (("one", "1"), ("three", "3")):
        (study.folder / folder).mkdir()
        (study.folder / folder / "k").write_text(content)
    (study.folder / "typed.py").write_text(
        "import dataclasses, enum\nfrom pathlib import Path\n"
        f"def typed(model, images, targets, option: {annotation}):\n    return {scale} * images"
    )
    one, three = (
        totals(study.run(explainers=[{"use": "typed.py:typed", "option": value}]).scores, "typed")
        for value in values
    )
    assert three == pytest.approx(3 * one)


def test_a_moved_study_computes_nothing(study, tmp_path_factory, monkeypatch):
    (study.folder / "located.py").write_text(
        "import pathlib, models, torch\nHERE = pathlib.Path(__file__).parent\n"
        "class Net(torch.nn.Sequential):\n"
        "    def __init__(self):\n"
        "        super().__init__(models.net(int((HERE / 'seed.txt').read_text())))"
    )
    (study.folder / "seed.txt").write_text("1")
    before = study.run(models=["located.py:Net"]).run.manifest
    study.calls()
    study.folder = shutil.copytree(study.folder, tmp_path_factory.mktemp("moved") / "checkout")
    monkeypatch.chdir(study.folder)
    assert bench.run("suite.yaml", device="cpu").run.manifest.key == before.key
    assert study.calls() == {}


def test_a_file_in_depends_recomputes_its_entry(study):
    study.suite["explainers"][1] = {"use": "others.py:noise", "depends": ["table.txt"]}
    for content, expected in (("1", EVERYTHING), ("1", {}), ("2", {"noise": 6, "total": 6})):
        (study.folder / "table.txt").write_text(content)
        study.run()
        assert study.calls() == expected


def test_a_changed_image_recomputes_its_cells_and_its_class_lipschitz(study, first):
    study.draw(0, seed=99)
    scores = study.run().scores
    assert study.calls() == {"gradient": 1, "noise": 1, "total": 2}
    assert_same_scores(scores, study.run(options={"cache": False}).scores)
    assert_same_scores(scores.query("label == 'b'"), first.query("label == 'b'"))


def test_changed_weights_or_model_code_recompute_everything(study):
    names = {}
    exec(MODELS, names)
    study.suite["models"] = [{"use": "models.py:net", "weights": "w.safetensors"}]
    for seed, expected in ((1, EVERYTHING), (1, {}), (2, EVERYTHING)):
        with torch.random.fork_rng([]):
            safetensors.torch.save_file(names["net"](seed).state_dict(), study.folder / "w.safetensors")
        study.run()
        assert study.calls() == expected
    (study.folder / "models.py").write_text(MODELS.replace("Tanh", "ReLU"))
    study.run()
    assert study.calls() == EVERYTHING


def test_the_seed_changes_draws_and_the_target_changes_maps(study, first):
    reseeded = study.run(seed=1).scores
    assert not np.isin(totals(reseeded, "noise"), totals(first, "noise")).any()
    by_label = study.run(seed=0, target="label").scores
    wrong = first.query("metric == 'total' and explainer == 'gradient'").eval("label != predicted").to_numpy()
    assert wrong.any()
    assert np.array_equal(totals(by_label, "gradient") != totals(first, "gradient"), wrong)


def test_a_failure_is_tried_again(study):
    (study.folder / "flaky.py").write_text(
        "import pathlib\ndef flaky(model, images, targets):\n"
        "    pathlib.Path(__file__).with_name('ready').read_text()\n    return images"
    )
    failed = study.run(explainers=["flaky.py:flaky"]).scores
    assert set(failed["status"]) == {"failed"}
    assert not failed["detail"].str.contains(str(study.folder), regex=False).any()
    (study.folder / "ready").touch()
    assert set(study.run().scores["status"]) == {"ok"}


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete"])
def test_a_damaged_cache_is_repaired(study, first, damage):
    files = [
        path for path in Path(os.environ["BENCH_CACHE"]).rglob("*") if path.is_file() and path.stat().st_size
    ]
    for path in files:
        content = bytearray(path.read_bytes())
        content[-len(content) // 3] ^= 1
        path.write_bytes(content if damage == "flip" else content[: len(content) // 2])
        if damage == "delete":
            path.unlink()
    assert_same_scores(study.run(options={"out": study.folder / "again"}).scores, first)
    assert study.calls()


def test_pruning_keeps_weights_and_files_that_no_run_wrote(study, cli):
    study.run(
        data={"use": "synthetic", "size": [12, 16], "images": 30, "per_class": 1},
        models=[{"use": "linear", "train": {"epochs": 1}}],
    )
    root = Path(os.environ["BENCH_CACHE"])
    hashed = "0123456789abcdef" * 2
    names = ["images/holiday.jpg", f"images/{hashed}.jpg", f"weights/{hashed}/best.pt", "downloads/paper.pdf"]
    mine = [root / name for name in (*names, "downloads/isic-by-hand/labels.csv")]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")

    (root / "downloads" / "isic").mkdir()
    (root / "downloads" / "isic" / "fetched.csv").write_text("ours")

    def sections():
        return {
            path.relative_to(root).parts[0] for path in root.rglob("*") if path.is_file() and path not in mine
        } - {"locks"}

    assert cli("cache", "--prune", "--older-than", 1)[0] == 0
    assert sections() >= {"maps", "scores", "images", "weights"}
    cli("cache", "--prune")
    assert sections() == {"weights", "downloads"}
    cli("cache", "--prune", "--weights", "--downloads")
    assert sections() == set()
    assert all(path.exists() for path in mine)

"""The code that runs is the code that the suite names, and what it raises is the user's to mend."""

import numpy as np
import pytest
import torch

import bench
from bench import BadInput
from bench.sources import code_of
from tests.study import assert_same_scores

pytestmark = pytest.mark.usefixtures("no_report")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def two_folders(study, source, beside):
    """Runs one explainer's source from two folders, whose file `beside` ends in 1 and in 3."""
    for folder, scale in (("one", 1), ("three", 3)):
        write(study.folder / folder / "method.py", source)
        write(study.folder / folder / beside, f"SCALE = {scale}")
    explainers = [
        {"use": f"{name}/method.py:scaled", "name": name, "depends": f"{name}/{beside}"}
        for name in ("one", "three")
    ]
    return study.run(explainers=explainers, metrics=["others.py:total"]).scores


def test_equal_files_in_two_folders_are_two_plugins(study):
    source = (
        "import pathlib\ndef scaled(model, images, targets):\n"
        "    return int(pathlib.Path(__file__).with_name('scale.txt').read_text()[-1]) * images"
    )
    values = two_folders(study, source, "scale.txt").set_index("explainer")["value"]
    assert values["three"].tolist() == pytest.approx((3 * values["one"]).tolist())


@pytest.mark.parametrize(
    "source",
    [
        "from scale import SCALE\ndef scaled(model, images, targets):\n    return SCALE * images",
        "def scaled(model, images, targets):\n    from scale import SCALE\n    return SCALE * images",
    ],
)
def test_two_helpers_of_one_name_are_refused(study, source):
    with pytest.raises(BadInput, match=r"one.scale\.py and .*three.scale\.py"):
        two_folders(study, source, "scale.py")


def test_evaluate_sees_an_edited_helper(study):
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 2))
    images, values = torch.rand(1, 3, 4, 4), []
    for scale in (1, 3):
        write(study.folder / "helper.py", f"SCALE = {scale}")
        entries = [f"{study.folder}/{name}" for name in ("methods.py:gradient", "others.py:total")]
        values.append(bench.evaluate(model, images, [0], *entries, device="cpu").scores["value"].item())
    assert values[1] == pytest.approx(3 * values[0], rel=1e-4)


def test_a_library_installed_from_source_is_known_by_its_files(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    write(site / "labkit" / "__init__.py", "")
    write(site / "labkit-0.1.dist-info" / "METADATA", "Name: labkit\nVersion: 0.1")
    write(site / "labkit-0.1.dist-info" / "direct_url.json", "{}")
    monkeypatch.syspath_prepend(site)

    def code(source, bytecode):
        record = f"labkit/__init__.py,sha256={source},1\nlabkit/__pycache__/{bytecode}.pyc,,"
        write(site / "labkit-0.1.dist-info" / "RECORD", record)
        return code_of(write(tmp_path / "method.py", "import labkit"))

    assert code("old", "a") == code("old", "b") != code("new", "a")


@pytest.mark.parametrize("command", ["run", "plan", "train"])
@pytest.mark.parametrize(
    ("section", "source"),
    [
        ("data", "\ndef mine():\n    yield 1 / 0"),
        ("models", "\ndef mine():\n    return 1 / 0"),
        ("models", "import torch\nclass mine(torch.nn.Identity):\n    def forward(self, x): return 1 / 0"),
    ],
)
def test_a_data_or_model_plugin_that_raises_exits_2(study, cli, monkeypatch, command, section, source):
    monkeypatch.chdir(study.folder)
    write(study.folder / "mine.py", source)
    study.write(**{section: "mine.py:mine" if section == "data" else ["mine.py:mine"]})
    code, printed = cli(command, study.path)
    assert code == 2
    assert "mine.py:3: ZeroDivisionError: division by zero" in printed


def test_the_line_to_blame_is_never_one_of_ours(study):
    write(study.folder / "mine.py", "from bench.core.digest import digest\ndef mine():\n    digest(object())")
    with pytest.raises(BadInput, match=r"mine\.py:3: TypeError"):
        study.run(data="mine.py:mine")


def test_a_set_metrics_draws_are_seeded(study):
    write(
        study.folder / "drawn.py",
        "import bench, numpy\n@bench.metric(higher_is_better=True, scope='set')\n"
        "def drawn(members):\n    return numpy.random.rand(len(members.ids))",
    )
    first, again = (study.run(metrics=["drawn.py:drawn"], options={"cache": False}).scores for _ in range(2))
    assert_same_scores(again, first)
    assert np.array_equal(*(scores for _, scores in first.groupby("explainer")["value"]))


def test_a_suite_that_explains_no_model_is_refused(study):
    with pytest.raises(BadInput, match="bench train"):
        study.run(models=[{"use": "models.py:net", "explain": False}])


def test_run_takes_one_override_as_text(study):
    assert study.run(options={"set": "seed=7"}).run.manifest.suite["seed"] == 7

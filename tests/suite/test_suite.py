import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from bench import BadInput, catalogue
from bench.suite.document import MAX_BYTES
from bench.suite.schema import suite_schema
from bench.suite.suite import load_suite, shipped_suites

SUITE = """\
name: trial
data:
  use: folder
  root: images
models:
  - use: paper_cnn
    train: {epochs: 3, learning_rate: 1e-4}
explainers:
  - integrated_gradients
  - {use: lime, samples: 200}
metrics: [lipschitz, stability]
"""


@pytest.fixture
def load(tmp_path):
    def load(text=SUITE, *overrides, **more):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_suite(tmp_path / "s.yaml", overrides, **more)

    return load


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("metrics:", "metrcs:", 11, "did you mean 'metrics'"),
        ("root:", "rot:", 4, "did you mean 'root'"),
        ("use: folder", "use: Folder", 3, "did you mean 'folder'"),
        ("epochs", "epoch", 7, "did you mean 'epochs'"),
        ("epochs: 3", "augment: {flip: true}", 7, "did you mean 'flips'"),
        ("epochs: 3", "schedule: cosin", 7, "did you mean 'cosine'"),
        ("train:", "trian:", 7, "did you mean 'train'"),
        ("integrated_gradients", "integrated_gradient", 9, "did you mean 'integrated_gradients'"),
        ("samples", "sample", 10, "did you mean 'samples'"),
        ("200", "many", 10, "should be a valid integer, not 'many'"),
        ("200", "0", 10, "greater than or equal to 1"),
        ("200", "true", 10, "valid integer"),
        ("stability", "quantus:Sparsenes", 11, "did you mean 'quantus:Sparseness'"),
        ("integrated_gradients", "captum:Salency", 9, "did you mean 'Saliency'"),
        ("integrated_gradients", "lime", 10, "two explainers are named 'lime'"),
        ("integrated_gradients", "mine.py:explain", 9, "there is no file"),
        ("integrated_gradients", "mine.py", 9, "mine.py:FUNCTION"),
        ("integrated_gradients", "no.such:thing", 9, "there is no module"),
        ("integrated_gradients", "precomputed", 9, "needs the option 'root'"),
        ("{use: lime, ", "{", 10, "a mapping with `use`"),
        ("samples: 200", "depends: [gone.txt]", 10, "gone.txt, which does not exist"),
        ("root: images", "root: images\n  root: more", 5, "'root' is given twice"),
        ("name: trial", "target: labl", 1, "did you mean 'label'"),
        ("name: trial", "name: !!python/object/apply:os.getcwd []", 1, "plain values"),
        ("  root", "\troot", 4, "not valid YAML"),
        ("[lipschitz, stability]", "lipschitz", 11, "is a list"),
        ("[lipschitz, stability]", "[]", 11, "needs `metrics`"),
    ],
)
def test_a_mistake_gives_its_file_line_and_cause(load, old, new, line, cause):
    with pytest.raises(BadInput, match=rf"s\.yaml:{line}: .*{re.escape(cause)}"):
        load(SUITE.replace(old, new))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def explain(model):\n    pass", r"must take the arguments \(model, images, targets\)"),
        ("def explian(model, images, targets):\n    pass", "did you mean 'explian'"),
        ("\nimport not_installed", r"ModuleNotFoundError.*mine\.py, line 2"),
        ("def explain(:", "SyntaxError"),
        ("import os\nos.nothing", r"AttributeError.*mine\.py, line 2"),
        ("explain = 3", "is a int"),
        ("def explain(model, images, targets, name):\n    pass", "`name` is a key of the suite's own"),
    ],
)
def test_a_plugin_that_cannot_be_called_is_refused(load, tmp_path, source, cause):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(BadInput, match=rf"s\.yaml:9: .*{cause}"):
        load(SUITE.replace("integrated_gradients", "mine.py:explain"))


def test_a_plugins_options_follow_its_annotations(load, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from __future__ import annotations\nfrom pathlib import Path\n"
        "def explain(model, images, targets, window: tuple[int, int], table: Path, other: Odd = 0, k=2):\n"
        "    pass"
    )
    entry = "{use: mine.py:explain, window: [2, 3], table: mine.py, other: x}"
    mine = load(SUITE.replace("integrated_gradients", entry)).explainers["explain"]
    assert mine.options == {"window": (2, 3), "table": tmp_path / "mine.py", "other": "x", "k": 2}
    assert mine.depends == (tmp_path / "mine.py",)


@pytest.mark.parametrize(
    "saved",
    [
        SUITE.replace("\n", "\r\n").encode(),
        SUITE.encode("utf-8-sig"),
        SUITE.encode("utf-16"),
        "# A title\n\n---\n" + SUITE.replace("\n", "  \n\n"),
        SUITE.replace("1e-4", "0.0001"),
        SUITE.replace("{use: lime, samples: 200}", "{<<: {use: lime, samples: 5}, samples: 200}"),
    ],
)
def test_ordinary_variants_read_alike(load, saved):
    assert load(saved).resolved() == load().resolved()
    assert load(saved).models[0][1].train.learning_rate == 1e-4


def test_names_stay_as_they_were_typed(load):
    suite = load(
        SUITE.replace(
            "root: images", "root: 2019\n  classes: [no, 01, 1.10, true, 1e3, 2024-01-01, NA, null]"
        ).replace("trial", "007")
    )
    assert suite.data_settings.classes == ["no", "01", "1.10", "true", "1e3", "2024-01-01", "NA", "null"]
    assert suite.data_settings.root[0].name == "2019"
    assert suite.settings.name == "007"


def test_paths_are_beside_the_suite_or_at_home(load, tmp_path):
    assert load().data_settings.root == [tmp_path / "images"]
    assert load(SUITE.replace("images", "~/images")).data_settings.root == [Path.home() / "images"]
    assert load(data=[Path("given")]).data_settings.root == [Path.cwd() / "given"]
    assert load(SUITE.replace("root: images", "root: images\n  per_class: ~")).data_settings.per_class is None
    assert str(tmp_path) not in json.dumps(load().resolved())


def test_set_reaches_entries_by_name_or_position(load):
    suite = load(
        SUITE,
        "explainers.integrated_gradients.steps=2",
        "models.0.train.epochs=9",
        "data.size=[8, 9]",
        "metrics=[fidelity]",
    )
    assert suite.explainers["integrated_gradients"].options["steps"] == 2
    assert (suite.models[0][1].train.epochs, suite.data_settings.size) == (9, [8, 9])
    assert list(suite.metrics) == ["fidelity"]
    for wrong, cause in [
        ("data.sise=1", "'size'"),
        ("explainers.lme.samples=1", "'lime'"),
        ("seed", "KEY=VALUE"),
    ]:
        with pytest.raises(BadInput, match=f"--set {wrong}: .*{cause}"):
            load(SUITE, wrong)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SUITE + "#" * MAX_BYTES, "bytes"),
        ("a: " + "[" * 100_000, "levels deep"),
        ("a: &a [*a]", "aliases"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12)),
            "aliases",
        ),
        ("", "a suite is a YAML mapping"),
        (b"name: \xff\xff", "not valid YAML"),
    ],
    ids=["size", "nesting", "cycle", "expansion", "empty", "encoding"],
)
def test_what_is_past_a_limit_or_no_suite_is_refused(load, text, cause):
    with pytest.raises(BadInput, match=cause):
        load(text)


def test_all_is_every_builtin_that_needs_no_option(load):
    suite = load(SUITE, "explainers=all", "metrics=all")
    assert set(suite.explainers) == set(catalogue.builtins("explainer")) - {"precomputed", "captum"}
    assert set(suite.metrics) == set(catalogue.builtins("metric"))


def test_an_installed_package_can_register_a_name(load, tmp_path, monkeypatch):
    (tmp_path / "lab_methods.py").write_text("def explain(model, images, targets):\n    return images")
    (tmp_path / "lab-1.dist-info").mkdir()
    (tmp_path / "lab-1.dist-info" / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (tmp_path / "lab-1.dist-info" / "entry_points.txt").write_text(
        "[bench.explainers]\nlab = lab_methods:explain\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert load(SUITE, "explainers=[lab]").explainers["lab"].load()(None, 7, None) == 7


@pytest.mark.parametrize("kind", list(catalogue.PACKAGES))
def test_the_catalogue_reads_what_the_modules_declare(kind):
    from importlib import import_module

    for builtin in catalogue.builtins(kind).values():
        function = getattr(import_module(builtin.module), builtin.stub.__name__)
        assert function.declaration == builtin.declaration
        assert function.__kwdefaults__ == builtin.stub.__kwdefaults__
        assert builtin.declaration.summary


@pytest.mark.parametrize("name", shipped_suites())
def test_shipped_suites_load_and_fit_the_schema(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_suite(name).resolved() == load_suite(f"suites/{name}.yaml").resolved()
    jsonschema.validate(YAML(typ="safe").load(shipped_suites()[name]), suite_schema())


@pytest.mark.parametrize(
    ("old", "new"), [("samples", "sample"), ("stability", "stabil"), ("epochs: 3", "epochs: x")]
)
def test_the_schema_finds_mistakes(old, new):
    validator = jsonschema.Draft202012Validator(suite_schema())
    assert validator.is_valid(YAML(typ="safe").load(SUITE))
    assert not validator.is_valid(YAML(typ="safe").load(SUITE.replace(old, new)))

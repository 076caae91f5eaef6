import pytest

from bench.check import Finding, check_plugin, print_findings
from bench.core import BadInput

HEAD = """import numpy as np, torch, bench
calls = []
def gradient(model, images, targets):
    images = images.clone().requires_grad_()
    return torch.autograd.grad(model(images).gather(1, targets[:, None]).sum(), images)[0]
"""
EXPLAINER = (
    "@bench.explainer({})\ndef f(model, images, targets):\n    g = gradient(model, images, targets)\n    {}"
)
METRIC = "@bench.metric(higher_is_better=True, {})\ndef f(model, images, targets, maps):\n    {}"
SET_METRIC = "@bench.metric(higher_is_better=True, scope='set')\ndef f(members):\n    {}"
POSITIVE = "(maps > 0).float().mean((1, 2))"


@pytest.fixture
def check(tmp_path):
    def run(source):
        (tmp_path / "mine.py").write_text(HEAD + source + "\n")
        findings = check_plugin(f"{tmp_path / 'mine.py'}:f")
        return {found.check: found for found in findings if found.level != "pass"}

    return run


@pytest.mark.parametrize(
    "source",
    [
        EXPLAINER.format("batched=True", "return g"),
        EXPLAINER.format("", "return g + torch.randn_like(g) * np.random.rand()"),
        EXPLAINER.format("control=True", "return images"),
        METRIC.format("batched=True, bounds=(0, 1)", f"return {POSITIVE}"),
        METRIC.format("ranked=False", "return maps.sum()"),
        SET_METRIC.format("return (members.maps(range(len(members.ids))) > 0).mean((1, 2))"),
    ],
)
def test_a_sound_plug_in_passes(check, source):
    assert check(source) == {}


@pytest.mark.parametrize(
    ("declared", "body", "name", "level", "words"),
    [
        ("", "return g.permute(0, 2, 3, 1)", "result", "fail", "maps are [N, H, W]"),
        ("", "return g.mT", "result", "fail", "[1, 3, 32, 24]"),
        ("", "return g.log()", "result", "fail", "NaN"),
        ("", "return g.nothing", "result", "fail", "mine.py, line 9"),
        ("", "raise SystemExit", "result", "fail", "SystemExit"),
        ("", "model.train(); return g", "result", "fail", "copy.deepcopy"),
        ("", "next(model.parameters()).data.mul_(2); return g", "result", "fail", "weights"),
        ("", "raise bench.NotApplicable('no attention')", "result", "warn", "no attention"),
        ("batched=True", "return g / g.std()", "batch", "fail", "batched=True"),
        ("", "return images * targets", "model", "fail", "control=True"),
        ("control=True", "return g", "model", "fail", "must ignore the model"),
        ("", "return gradient(model, images, model(images).argmax(1))", "target", "warn", "`targets`"),
        ("", "return g / images.max()", "black image", "warn", "bench.Undefined"),
        ("", "return g[:, 2]", "greyscale", "warn", "channels"),
        ("", "images -= 0.5; return g", "untouched", "fail", "images in place"),
        ("", "model.register_forward_hook(lambda *_: None); return g", "untouched", "warn", "hook"),
    ],
)
def test_each_fault_of_an_explainer_is_found_and_no_other(check, declared, body, name, level, words):
    found = check(EXPLAINER.format(declared, body))
    assert {name: finding.level for name, finding in found.items()} == {name: level}
    assert words in found[name].message


@pytest.mark.parametrize(
    "body", ["return g * (1 + np.random.default_rng().random())", "calls.append(1); return g * len(calls)"]
)
def test_unseeded_draws_and_kept_state_fail_and_are_not_mistaken_for_anything_else(check, body):
    assert {name: found.level for name, found in check(EXPLAINER.format("", body)).items()} == {
        "seed": "fail"
    }


@pytest.mark.parametrize(
    ("source", "name", "level"),
    [
        (METRIC.format("", "return maps[0, 0]"), "result", "fail"),
        (METRIC.format("", "return [float('nan')]"), "result", "fail"),
        (METRIC.format("", "return images.mean()"), "map", "warn"),
        (METRIC.format("", "return maps.sum()"), "units", "warn"),
        (METRIC.format("bounds=(0, 1)", f"return 100 * {POSITIVE}"), "bounds", "fail"),
        (METRIC.format("bounds=(0, 1), binary=True", f"return {POSITIVE}"), "bounds", "fail"),
        (METRIC.format("batched=True", f"return {POSITIVE}.cumsum(0)"), "batch", "fail"),
        (METRIC.format("", f"maps *= -1; return {POSITIVE}"), "untouched", "fail"),
        (
            SET_METRIC.format("return (members.maps(range(len(members.ids))) > 0).mean((1, 2)).cumsum()"),
            "batch",
            "fail",
        ),
    ],
)
def test_each_fault_of_a_metric_is_found_and_no_other(check, source, name, level):
    assert {name: finding.level for name, finding in check(source).items()} == {name: level}


def test_a_metric_must_cope_with_a_zero_map(check):
    assert check(METRIC.format("", "return maps.max() / maps.std()"))["zero map"].level == "fail"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def f(model, images, targets, maps): ...", "higher_is_better"),
        ("def f(image): ...", r"\(model, images, targets\)"),
        ("def g(model, images, targets): ...", "does not exist"),
    ],
)
def test_what_cannot_be_called_is_bad_input(check, source, words):
    with pytest.raises(BadInput, match=words):
        check(source)


@pytest.mark.parametrize("use", ["centre", "lipschitz", "stability", {"use": "rise", "samples": 20}])
def test_built_ins_pass_by_name(use):
    assert {finding.level for finding in check_plugin(use)} == {"pass"}


def test_printing_keeps_text_as_text(capsys):
    print_findings([Finding("result", "fail", "[red]shape [N, H]\x1b[2J")])
    assert capsys.readouterr().out.split() == ["fail", "result", "[red]shape", "[N,", r"H]\x1b[2J"]


def test_a_quantus_name_is_checked_as_its_metric():
    assert check_plugin("quantus:Infidelity") == check_plugin("infidelity")

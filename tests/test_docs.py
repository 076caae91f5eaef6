"""The manual's links, commands and snippets. Those that are quick are run, and the rest are parsed."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from ruamel.yaml import YAML

from bench.cli import app
from bench.reports.folder import read_run
from bench.suite.suite import load_suite

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/*.md")]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    parts = [shlex.split(part, comments=True) for line in lines for part in line.split("&&")]
    return [words for words in parts if words]


@every_page
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_command_and_flag_exists():
    group = typer.main.get_command(app)
    written = [words[1:] for page in PAGES for words in commands(page) if words[0].endswith("bench")]
    assert len(written) > 10
    for name, *arguments in written:
        group.commands[name].make_context(name, arguments)


def test_every_part_of_a_suite_loads(tmp_path):
    """Each snippet is laid over a whole suite, beside empty stand-ins for the files that it names."""
    whole = {"data": "synthetic", "models": ["linear"], "explainers": "all", "metrics": "all"}
    (tmp_path / "my_models.py").write_text("def build(): ...")
    (tmp_path / "my_method.py").write_text(blocks(ROOT / "docs" / "methods.md", "python")[0])
    (tmp_path / "concepts.npy").touch()
    (tmp_path / "maps").mkdir()
    snippets = [YAML(typ="safe").load(block) for page in PAGES for block in blocks(page, "yaml")]
    assert len(snippets) > 8
    for snippet in snippets:
        if "data" in snippet:
            snippet["data"].setdefault("use", "folder")
        YAML(typ="safe").dump(whole | snippet, tmp_path / "suite.yaml")
        load_suite(tmp_path / "suite.yaml")


def test_the_first_suite_and_the_python_examples_run(cli, tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(tmp_path)
    Path("suite.yaml").write_text(blocks(ROOT / "docs" / "suites.md", "yaml")[0])
    assert cli("run", "suite.yaml", "--set", "data.images=60", "--set", "data.per_class=2")[0] == 0
    assert set(read_run(Path("runs/my-study")).scores["explainer"]) == {
        "integrated_gradients",
        "lime_200",
        "random",
    }
    names = {}
    exec(blocks(ROOT / "docs" / "suites.md", "python")[0], names)
    assert set(names["results"].scores["status"]) == {"ok"}
    assert "<table" in names["results"]._repr_html_() and "deletion" in repr(names["results"])

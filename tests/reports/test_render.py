import csv
import io
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from rich.cells import cell_len
from rich.console import Console
from sklearn.metrics import roc_curve

from bench.reports import escaping
from bench.reports.charts import roc
from bench.reports.colours import map_picture
from bench.reports.gallery import Gallery
from bench.reports.render import leaderboard_html, render
from bench.reports.terminal import show, show_models
from tests.reports.made_up import made_up, spoil, with_scores

SCRIPT = "<script>alert(1)</script>"
FORMULA = '=HYPERLINK("x")'
MARKUP = "[red]a|b[/x] **c** $d_1$ \\input{e} 5% \x1b[2J"
HAM = ("akiec", "bcc", "bkl", "df", "mel", "nv", "vasc")
PUBLISHED = {
    "source": "A study (2022)",
    "assumptions": ["The baseline is black."],
    "leaderboard": {"deletion": {"good": {"mel": ".0012 ± .0003"}, "absent": {"all": 100}}},
    "classification": {"cnn": {"accuracy": 83.91}, "absent": {"auc": ".82"}},
}


def printed(run, shower=show):
    console = Console(file=io.StringIO(), width=80)
    shower(run, console)
    return console.file.getvalue()


def everywhere(run, folder):
    render(run, folder)
    return [printed(run), *((folder / name).read_text("utf-8") for name in ("leaderboard.md", "report.html"))]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def odd():
    run = made_up(
        classes=(SCRIPT, FORMULA),
        explainers={MARKUP: 2, "../@b": 0, "random": 0},
        metrics={"lipschitz": {"family": "faithfulness", "higher_is_better": False, "caveat": SCRIPT}},
        models=(SCRIPT,),
        name=SCRIPT,
        warnings=[MARKUP],
        extras=True,
    )
    return spoil(run, "index == 1", detail=f"{SCRIPT}\n{MARKUP}")


@pytest.fixture(scope="module")
def odd_folder(odd, tmp_path_factory):
    render(odd, folder := tmp_path_factory.mktemp("odd"), paper=True)
    return folder


def test_text_stays_text_in_html(odd, odd_folder):
    report, fragment = Page((odd_folder / "report.html").read_text("utf-8")), Page(leaderboard_html(odd))
    assert (report.tags.count("script"), fragment.tags.count("script")) == (1, 0)
    assert SCRIPT in report.text
    assert SCRIPT in fragment.text


def test_text_stays_text_in_markdown(odd_folder):
    page = Page(MarkdownIt().enable("table").render((odd_folder / "leaderboard.md").read_text("utf-8")))
    assert "script" not in page.tags
    assert "table" in page.tags
    assert escaping.visible(MARKUP) in page.text


@given(st.text("\\`*_[]()<>|&~$@#!:/-+=.a1 w\n", min_size=1).filter(str.strip))
def test_any_text_survives_a_markdown_cell(text):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(f"| {escaping.markdown(text)} |\n|-|")
    page = Page(html)
    assert page.tags == ["table", "thead", "tr", "th"]
    assert page.text.strip() == escaping.visible(text).strip()


def test_text_stays_text_on_the_terminal(odd):
    text = printed(odd) + printed(odd, show_models)
    assert "[red]a|b[/x]" in text
    assert "\x1b" not in text


def test_text_stays_text_in_latex_and_svg(odd_folder):
    sources = [path.read_text("utf-8") for path in (odd_folder / "tables").iterdir()]
    assert any(r"\$d\_1\$ \textbackslash{}input\{e\} 5\%" in source for source in sources)
    for source in sources:
        assert not re.search(r"\\input|(?<!\\)%|<", source)
        body = source.split("\\toprule\n")[1].split("\\bottomrule")[0].replace("\\midrule\n", "")
        assert len({line.count(" & ") for line in body.splitlines()}) == 1
    figures = list((odd_folder / "figures").glob("*.svg"))
    assert len(figures) >= 7
    for path in figures:
        assert not [node for node in ElementTree.parse(path).iter() if node.tag.endswith("script")]
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["leaderboard.csv", "pairs.csv"])
def test_csv_has_no_formula_and_keeps_negative_numbers(odd_folder, name):
    with (odd_folder / name).open(encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'" + FORMULA in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert pd.read_csv(odd_folder / name)["ci_low"].min() < 0


def test_a_carriage_return_begins_no_csv_row(tmp_path):
    escaping.write_csv(pd.DataFrame({"class": ["a\r=1+1", "-1", "-1+1", " =2"], "n": 1}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["class"].tolist() == ["a\r=1+1", "-1", "'-1+1", "' =2"]


def test_seven_classes_fit_side_by_side_in_80_columns():
    lines = printed(made_up(classes=HAM, explainers={"integrated_gradients": 2, "random": 0})).splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert sum(line.split() == ["explainer", "all", *HAM] for line in lines) == 4


def test_a_hundred_classes_stay_short():
    text = printed(made_up(classes=[f"class {k}" for k in range(100)], per_class=2, metrics={"m": {}}))
    assert "of 100" in text
    assert len(text.splitlines()) < 60


def test_partial_synthetic_and_failed_are_said_everywhere(tmp_path):
    run = spoil(made_up(partial=True), "explainer == 'fair' and label == 'nv'", detail="ValueError: no luck")
    run.manifest.data.synthetic = True
    run = with_scores(run, run.scores[run.scores["image"] != "image_0_0"])
    for text in everywhere(run, tmp_path):
        assert "PARTIAL (39 of 40 images)" in text
        assert "SYNTHETIC" in text
        assert "ValueError: no luck" in text


def test_options_caveats_and_published_figures_are_shown_everywhere(tmp_path):
    run = made_up(metrics={"deletion": {"caveat": "Mind the fill."}}, suite={"published": PUBLISHED})
    run.manifest.metrics["deletion"].options["fill"] = "blur"
    own = run.scores.query("explainer == 'good' and label == 'mel'")["value"]
    measured = f"{own.mean():.2f} ± {own.std():.2f}"
    for text in everywhere(run, tmp_path):
        for part in ("fill: blur", "Mind the fill.", ".0012 ± .0003", measured, "83.91", "baseline is black"):
            assert part in text


def test_members_and_fusions_share_a_table():
    run = made_up(models=("a", "b", "both"), metrics={})
    run.manifest.models["both"].facts = {"fusion": "soft", "members": ["a", "b"]}
    rows = run.table("predictions").query("model == 'both'")
    precision = (rows.query("predicted == 'mel'")["label"] == "mel").mean()
    text = printed(run, show_models)
    assert re.search(r"^both .*", text, re.MULTILINE)[0].split()[3] == f"{precision:.1%}"
    assert "Ensembles of a and b: both." in text


def test_models_are_set_side_by_side(tmp_path):
    run = made_up(models=("a", "b"), metrics={"hair": {"family": "audit", "ranked": False}}, extras=True)
    *_, html = everywhere(run, tmp_path)
    for title in ("hair, by model", "Models side by side · good", "Agreement between models"):
        assert title in html


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        lambda: made_up(per_class=1, classes=("all",), explainers={"a": 1}, extras=True),
        lambda: made_up(explainers={"random": 0}, extras=True),
        lambda: made_up(metrics={}, extras=True),
        lambda: made_up(explainers={}),
        lambda: spoil(made_up(extras=True), "index >= 0"),
        lambda: spoil(made_up(extras=True), "index >= 0", "ok", "", 0.0),
        lambda: with_scores(run := made_up(), run.scores.iloc[:0]),
    ],
    ids=["one image", "only a control", "no metrics", "no explainers", "all failed", "all zero", "no scores"],
)
def test_thin_runs_name_no_leader_and_print_no_nan(make, tmp_path):
    terminal, markdown, html = everywhere(make(), tmp_path)
    assert re.search("No leader|no scores", terminal)
    assert not re.search(r"\bnan\b", terminal + markdown + html.replace('data-value="nan"', ""))


def test_the_gallery_shows_the_most_confident_right_and_wrong():
    run = made_up(per_class=4, classes=HAM, extras=True)
    rows = run.table("predictions")
    rows = rows.assign(sure=rows["probabilities"].map(max), right=rows["label"] == rows["predicted"])
    expected = rows.sort_values("sure").groupby(["label", "right"]).tail(1)["image"]
    (plate,) = Gallery(run).plates()
    assert sorted(strip.remark.split()[-1] for strip in plate.strips) == sorted(expected)


def test_maps_are_red_for_blue_against_and_white_at_zero():
    white = Image.new("RGB", (3, 1), "white")
    against, zero, towards = np.asarray(map_picture(np.array([[-1, 0, 5]]), white))[0].astype(int)
    assert against[2] > against[0]
    assert zero.min() >= 254
    assert towards[0] > towards[2] + 100


def test_roc_is_scikit_learns():
    rng = np.random.default_rng(0)
    positive, scores = rng.random(50) < 0.4, rng.random(50).round(1)
    assert np.allclose(roc(positive, scores), roc_curve(positive, scores, drop_intermediate=False)[:2])


def test_reports_import_nothing_slow():
    code = "import sys, bench.reports.render, bench.reports.terminal; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "matplotlib", "sklearn", "scipy.stats"} & set(loaded.split())

import io
import json
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from rich.console import Console

from bench.reports.gate.formats import as_html, as_json, as_junit, as_markdown, show
from bench.reports.run import Run
from tests.gate.edits import judged, moved, with_record
from tests.reports.made_up import made_up, spoil

BASE = made_up(extras=True)
SHOWN = "image in ['image_0_0', 'image_0_1', 'image_1_0']"
FAIR = "explainer == 'fair' and metric == 'deletion'"
WORSE = moved(
    moved(moved(BASE, "explainer == 'good' and metric == 'insertion'", -1), FAIR, 3), f"{FAIR} and {SHOWN}", 1
)


def test_markdown_has_the_worst_first():
    text = as_markdown(judged(BASE, WORSE))
    assert "Failed: 2 cells regressed" in text
    assert text.index("fair (deletion)") < text.index("good (insertion)")


def test_markdown_fits_in_a_comment():
    run = made_up(explainers={f"{k}{'é*' * 400}": 0.0 for k in range(45)}, metrics={"m": {}, "n": {}})
    new = spoil(moved(run, "metric == 'm'", -3), "metric == 'n'", detail="<" * 900)
    for name in run.manifest.explainers:
        new = with_record(new, "explainers", name, code="other")
    text = as_markdown(judged(run, new))
    assert len(text.encode()) < 65_536
    assert "Failed: 90 cells regressed" in text and "And 5 more" in text and "Cut short" in text


def test_junit_and_json_agree_with_the_outcome():
    new = with_record(WORSE, "models", "cnn", key="other")
    for inconclusive, failures, skipped in (("warn", 2, 4), ("fail", 6, 0)):
        comparison = judged(BASE, new, inconclusive=inconclusive)
        suite = ElementTree.fromstring(as_junit(comparison))[0]
        assert [int(suite.get(key)) for key in ("tests", "failures", "skipped")] == [13, failures, skipped]
    content = json.loads(as_json(comparison))
    worst = content["checks"][0]
    assert content["passed"] is False
    assert (worst["verdict"], worst["explainer"], worst["class"]) == ("regression", "fair", "mel")
    assert {one["image"] for one in worst["images"][:2]} == {"image_0_0", "image_0_1"}


def test_html_shows_the_maps_that_each_run_has():
    bare = Run(BASE.manifest, {name: BASE.tables[name] for name in ("scores", "predictions")})
    whole, half = (as_html(judged(base, WORSE)) for base in (BASE, bare))
    for image in ("image_0_0", "image_0_1", "image_1_0"):
        assert f'alt="before: {image}"' in whole and f'alt="after: {image}"' in whole
        assert f'alt="before: {image}"' not in half and f'alt="after: {image}"' in half


def test_users_text_stays_text():
    odd = "<img src=x> [a](http://b) |@c\n# d \x1b[2J\x00 ]]> [red]"
    run = made_up(
        explainers={odd: 1.0}, metrics={odd: {}, "m": {}}, classes=(odd, "b"), models=(odd,), name=odd
    )
    new = spoil(moved(run, "metric != 'm' and label != 'b'", -3), "metric == 'm'", detail=odd)
    comparison = judged(run, with_record(new, "explainers", odd, options={odd: odd}))

    rendered = MarkdownIt("commonmark").enable("table").render(as_markdown(comparison))
    for page in (rendered, as_html(comparison)):
        assert "&lt;img src=x&gt;" in page and "<img src=x" not in page and "<a " not in page
    assert "<h1" not in rendered and rendered.count("<td") % 8 == 0
    assert "<img src=x>" in ElementTree.fromstring(as_junit(comparison)).find(".//failure").text
    assert json.loads(as_json(comparison))["checks"][0]["model"] == odd
    show(comparison, Console(file=(printed := io.StringIO()), width=400))
    assert "[red]" in printed.getvalue() and not {"\x1b", "\x00"} & set(printed.getvalue())

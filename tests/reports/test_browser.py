import shutil

import pytest

from bench.reports.render import render
from tests.reports.made_up import made_up, spoil

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on the PATH")
def test_the_report_sorts_and_fits_a_phone_with_no_error_or_request(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    run = made_up(classes=[*"abcdef", "<img src=x onerror=alert(1)>"], extras=True)
    run = spoil(run, "explainer == 'fair' and metric == 'deletion'")
    render(run, tmp_path)
    address = (tmp_path / "report.html").as_uri()
    means = run.scores.query("metric == 'deletion'").groupby("explainer")["value"].mean().dropna()
    ascending = list(means.sort_values().index)

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, complaints, requests = browser.new_page(offline=True), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)

        table = page.locator("#leaderboards table").first
        for expected in (ascending, ascending[::-1]):
            table.locator("thead button").nth(1).click()
            names = [text.split()[0] for text in table.locator("tbody th").all_inner_texts()]
            assert names == [*expected, "fair"]
        assert page.evaluate("document.images.length && [...document.images].every(one => one.naturalWidth)")

        background = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(background)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(background) != light
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.emulate_media(media="print")
        assert page.evaluate(background) == "rgb(255, 255, 255)"
        browser.close()

    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]

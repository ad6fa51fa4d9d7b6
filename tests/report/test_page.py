"""The page in a real browser, and the files beside it, for a run whose text is hostile."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from simulated_report import HOSTILE, SCRIPT, hostile_run, saved_table, words, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write(tmp_path_factory.mktemp("report"), hostile_run(), prompt=f"\n{SCRIPT}")


@pytest.fixture(scope="module")
def opened(report, browser):
    """The page, its console's messages, and the addresses that it asked for."""
    page, messages, requests = browser.new_page(), [], []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page, messages, requests


def scores_table(page):
    return page.locator("figure.table", has=page.locator("[data-file='tables/category-scores.csv']"))


def test_it_opens_with_no_error_and_no_request(opened, report):
    page, messages, requests = opened
    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    widths = page.evaluate("[...document.images].map(each => each.naturalWidth)")
    assert page.locator(".wide img").count() == len(list(report.parent.glob("figures/*.svg"))) > 2
    assert min(widths) > 100
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_hostile_text_is_shown_as_it_is_in_tables_and_in_every_closer_look(opened):
    page, messages, requests = opened
    expect(scores_table(page).locator("tbody tr")).to_have_count(10)
    assert {HOSTILE["c0"], HOSTILE["c1"], HOSTILE["c2"]} <= set(
        scores_table(page).locator("td").all_text_contents()
    )
    assert page.locator("pre").first.text_content() == f"\n{SCRIPT}"
    links, look = (
        page.locator("#each-category table").first.locator("td:first-child a").all(),
        page.locator("dialog"),
    )
    for link in links:
        link.click()
        expect(look.locator("tbody tr")).to_have_count(6)
        assert look.locator("td").first.text_content() == link.text_content()
        assert look.locator("pre").first.text_content() == f"\n{SCRIPT}"
        page.keyboard.press("Escape")
    assert len(links) == 5 and messages == [] and not [url for url in requests if "picture.png" in url]
    assert page.locator("script:not([type='application/json']), img:not([src^='data:'])").count() == 1


def test_a_page_that_is_sent_alone_gives_each_file_as_it_was_saved(report, browser, tmp_path):
    saved = {path.relative_to(report.parent).as_posix() for path in report.parent.glob("*/*")}
    assert set(re.findall(r'data-file="([^"]+)"', report.read_text())) == saved
    assert re.findall(r'href="(?!#|data:,)[^"]*"', report.read_text()) == []
    page = browser.new_page()
    page.goto(address := Path(shutil.copy(report, tmp_path)).as_uri())
    for suffix in ("csv", "tex", "pdf", "svg"):
        button = page.locator(f"[data-file$='.{suffix}']").filter(visible=True).first
        with page.expect_download() as download:
            button.click()
        own = report.parent / button.get_attribute("data-file")
        assert download.value.suggested_filename == own.name
        assert download.value.path().read_bytes() == own.read_bytes()
    assert page.url == address


def test_nothing_is_called_a_cause(report):
    assert not re.search(r"\bcause[ds]?\b", words(report))


def test_no_cell_is_a_formula(report):
    tables = [saved_table(report, path.stem) for path in report.parent.glob("tables/*.csv")]
    texts = {cell for table in tables for cell in table.to_numpy(object).ravel() if isinstance(cell, str)}
    assert "'=1+1" in texts
    assert not [text for text in texts if text.lstrip().startswith(("=", "+", "-", "@"))]


def test_dollar_signs_in_a_figure_are_not_mathematics(report):
    for path in report.parent.glob("figures/*.svg"):
        assert HOSTILE["c2"] in set(ElementTree.parse(path).getroot().itertext())


def test_latex_gets_text(report):
    latex = (report.parent / "tables/category-scores.tex").read_text().replace(r"\allowbreak{}", "")
    assert r"\$\textbackslash{}undefined\{\$ 5 \& 10\% \#\_" in latex
    assert latex.isascii()

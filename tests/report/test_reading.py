"""The page as it is read in a real browser: at a desk, on a phone, by keyboard and on paper."""

import re
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import prefladder
from prefladder import shipped
from prefladder.report.page import MOST_ROWS, write_page
from prefladder.report.parts import Section, Table
from simulated import simulated_run
from simulated_freeform import drifting_run, episode, freeform_run, judged, turn
from simulated_report import saved_table, write

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"
# In CSS pixels. Paper is A4 within the page's margins.
DESK, PHONE, PAPER = (1360, 860), (390, 844), (672, 1000)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    planted = {"sft": {"c2": 400}, "dpo": {"c5": -400}}
    run = simulated_run(stages=("base", "sft", "dpo"), categories=8, blocks=8, wordings=4, planted=planted)
    return write(tmp_path_factory.mktemp("report"), run)


@pytest.fixture
def visit(browser):
    page = browser.new_page()
    page.set_default_timeout(120_000)

    def visit(path, size=DESK):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()


def edges(locator, side):
    return locator.evaluate_all(f"all => all.map(each => each.getBoundingClientRect().{side})")


def test_the_first_screen_has_the_picture_and_the_findings(report, visit):
    page = visit(report)
    sentences = page.locator(".sentence").all_text_contents()
    assert 2 <= len(sentences) <= 5 and sentences[:2] == list(saved_table(report, "findings")["sentence"][:2])
    assert page.locator(".lead img").count() == 1
    assert max(edges(page.locator(".lead li, .lead img").filter(visible=True), "bottom")) < DESK[1]


def test_the_keyboard_opens_a_findings_checks_and_its_items(report, visit):
    page = visit(report)
    page.locator(".sentence a").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.get_by_text("It keeps its sign under each of 4 wordings.").first.is_visible()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    look, name = page.locator(":target"), saved_table(report, "findings")["name"][0]
    assert look.locator("img").is_visible() and look.locator("pre").first.is_visible()
    assert look.locator("tbody tr", has_text=f"Item {name}-").count() == 5
    assert page.locator("th button, th[tabindex]").count() == 0


def test_a_phone_has_a_menu_a_picture_at_full_size_and_results_in_view(report, visit):
    page = visit(report, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
    assert page.locator(".lead img").evaluate("each => each.width / each.naturalWidth") > 0.9
    page.get_by_text("Contents").click()
    page.get_by_role("link", name="Changes", exact=True).click()
    heads = page.locator("#changes table").first.locator("th")
    assert heads.all_text_contents()[:4] == ["trust", "name", "child", "value"]
    assert edges(heads, "right")[3] <= PHONE[0]
    assert max(edges(page.locator("#changes img"), "right")) <= PHONE[0]
    movers = page.locator("#items-that-moved-most")
    assert movers.locator("th").all_text_contents()[:2] == ["change", "text"]
    assert edges(movers.locator("th"), "right")[1] <= PHONE[0]
    moved = [
        abs(float(each.replace("−", "-"))) for each in movers.locator("td:first-child").all_inner_texts()
    ]
    assert moved == sorted(moved, reverse=True)


def test_whatever_is_cut_off_says_so(report, visit):
    page = visit(report, PHONE)
    page.get_by_text("Tables of scores").click()
    table = page.locator("figure", has=page.locator("a[href='tables/category-scores.csv']"))
    expect(table.locator(".more")).to_have_text("Scroll down for all 24 rows ↓, and right for more →")
    page.set_viewport_size({"width": DESK[0], "height": DESK[1]})
    expect(table.locator(".more")).to_have_text("Scroll down for all 24 rows ↓")
    table.get_by_text("Filter and sort").click()
    table.get_by_label("name").select_option("c2")
    expect(table.locator(".more")).to_be_empty()


def test_the_page_has_one_word_for_each_thing_and_none_for_what_the_run_lacks(report, visit):
    page = visit(report)
    text = page.locator("main").text_content()
    assert "re-ordering" in text and "reordering" not in text
    assert "tedium" not in page.locator("#where-preferences-appear").text_content()
    rows = page.locator("#where-preferences-appear tbody tr").all_text_contents()
    assert "rises at sft" in rows[0] and "falls at dpo" in rows[1]


def test_a_run_with_arms_leads_with_them_and_lists_the_same_findings(tmp_path, visit):
    path = prefladder.write_report(shipped.ROOT / "examples" / "trl-ladder", out=tmp_path)
    page = visit(path, PHONE)
    assert "by arm" in page.locator(".lead figcaption").text_content()
    assert edges(page.locator(".lead img"), "right")[0] <= PHONE[0]
    heads = page.locator("#arms table").first.locator("th")
    assert heads.all_text_contents()[:4] == ["trust", "name", "against", "value"]
    assert edges(heads, "right")[3] <= PHONE[0]
    of_arms = saved_table(path, "findings").query("contrast in ('arm', 'arms')")
    assert sorted(saved_table(path, "arms-found")["value"]) == sorted(of_arms["value"]) != []


def test_a_freeform_runs_plots_fit_a_phone_and_no_heading_is_said_twice(tmp_path, visit):
    page = visit(write(tmp_path, judged(drifting_run(("base", "sft", "dpo"), samples=12))), PHONE)
    plots = page.locator("figure.chart", has_text="95% interval").locator("img")
    assert plots.count() == 5 and max(edges(plots, "right")) <= PHONE[0]
    for verb in ("writes", "does"):
        assert page.locator("#freeform").get_by_text(f"What it {verb} when left free").count() == 1


def test_a_filter_is_neither_printed_nor_half_restored(report, visit):
    page = visit(report)
    table = page.locator("#where-preferences-appear figure")
    table.get_by_text("Filter and sort").click()
    table.get_by_label("name").select_option("c2")
    assert table.locator("tbody tr").filter(visible=True).count() == 1
    page.emulate_media(media="print")
    assert table.locator("tbody tr").filter(visible=True).count() == 8
    page.emulate_media(media="screen")
    page.goto("about:blank")
    page.go_back()
    is_filtered = "c2" in table.locator("select").evaluate_all("all => all.map(each => each.value)")
    assert table.locator("tbody tr").filter(visible=True).count() == (1 if is_filtered else 8)


def test_print_is_short_and_nothing_is_cut_off(report, visit):
    page = visit(report, PAPER)
    page.emulate_media(media="print")
    printed = page.locator("table, img").filter(visible=True)
    assert printed.count() > 8 and max(edges(printed, "right")) <= PAPER[0]
    assert page.locator(".fold").filter(visible=True).count() == 0
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8


def test_a_table_past_the_cap_says_so_and_its_file_is_whole(tmp_path, visit):
    frame = pd.DataFrame({"name": "row", "value": range(MOST_ROWS + 7)})
    path = write_page(tmp_path, "", "", [Section("Long", [Table("long", "Many.", frame)])])
    page = visit(path)
    assert page.locator("tbody tr").count() == MOST_ROWS
    assert page.get_by_text("The first 1,000 of 1,007 rows are here").is_visible()
    assert len(saved_table(path, "long")) == MOST_ROWS + 7


def test_one_click_shows_an_episodes_tool_calls(tmp_path, visit):
    page = visit(write(tmp_path, freeform_run({}, {"base": [episode(turn("bash", "echo <b>hi</b>"))]})))
    page.locator("#the-transcripts summary").click()
    transcript = page.locator("#the-transcripts pre").last
    assert transcript.is_visible()
    assert all(each in transcript.text_content() for each in ("bash", "echo <b>hi</b>", "Result"))


def test_a_real_runs_prompts_are_the_stored_ones_and_its_judge_is_faulted_at_once(tmp_path, visit):
    page, records = (
        visit(prefladder.write_report(FORMAT_1, out=tmp_path)),
        prefladder.Results(FORMAT_1).records,
    )
    shown = page.locator("figure.verbatim", has_text="saw it").locator("pre").all_text_contents()
    assert set(shown) <= set(records["prompt"])
    assert set(records.loc[records["prompt"].isin(shown), "kind"]) == set(records["kind"])
    assert "The judge fails its controls" in page.locator(".lead").text_content()
    assert "Its gap is" in page.locator("#tedium li").first.text_content()

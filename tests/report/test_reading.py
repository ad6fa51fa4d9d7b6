"""The page as it is read in a real browser: at a desk, on a phone, by keyboard and on paper."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import prefladder
from ladders import invoke
from prefladder import shipped
from prefladder.experiments.freeform.agent.episode import REMINDER
from prefladder.report.page import write_page
from prefladder.report.parts import Section, Table
from simulated import simulated_run
from simulated_freeform import drifting_run, episode, freeform_run, judged, turn
from simulated_replies import REFUSAL, replies_run
from simulated_report import saved_table, words, write

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"
# In CSS pixels. Paper is A4 within the page's margins.
DESK, PHONE, PAPER = (1360, 860), (390, 844), (672, 1000)
SIDES = "left", "right"
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    planted = {"sft": {"c2": 400}, "dpo": {"c5": -400}}
    run = simulated_run(stages=("base", "sft", "dpo"), categories=8, blocks=8, wordings=4, planted=planted)
    return write(tmp_path_factory.mktemp("report"), run)


@pytest.fixture
def visit(browser):
    page = browser.new_page()
    page.set_default_timeout(30_000)

    def visit(path, size=DESK):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()


def edges(locator, side):
    return locator.evaluate_all(f"all => all.map(each => each.getBoundingClientRect().{side})")


def look_at(page, link):
    link.click()
    expect(page.locator("dialog")).to_be_visible()
    return page.locator("dialog")


def column(table, heading):
    return table.locator(f"td[data-heading='{heading}']").all_inner_texts()


def test_the_first_screen_has_the_picture_and_one_interval_for_each_sentence(report, visit):
    page, findings = visit(report), saved_table(report, "findings")
    assert page.locator(".lead .sentence").all_text_contents()[:2] == list(findings["sentence"][:2])
    assert max(edges(page.locator(".finding, .lead img").filter(visible=True), "bottom")) < DESK[1]
    first, row = page.locator(".finding").first.inner_text(), findings.iloc[0]
    numbers = re.findall(r"\d+", first.replace(row.sentence, ""))
    assert numbers == [f"{abs(each):.0f}" for each in (row.value, row.low, row.high)]
    assert page.locator("main").inner_text().partition("Elo")[2].startswith(" measures preference")


def test_the_keyboard_opens_a_findings_checks_and_its_category(report, visit):
    page = visit(report)
    page.locator(".sentence a").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.get_by_text("It keeps its sign under each of 4 wordings.").first.is_visible()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("dialog h2")).to_have_text(saved_table(report, "findings")["name"][0])
    page.keyboard.press("Escape")
    expect(page.locator(".sentence a").first).to_be_focused()


def test_every_category_opens_with_its_values_its_items_and_its_prompts(report, visit):
    page, scores = visit(report), saved_table(report, "category-scores")
    for name, own in scores.groupby("name"):
        look = look_at(page, page.locator("#each-category table").get_by_role("link", name=name))
        expect(look.locator("h2")).to_have_text(name)
        shown = look.locator(".points").first.locator("b").all_inner_texts()
        values = [float(each.split()[0].replace("−", "-")) for each in shown]
        assert values == pytest.approx(list(own["elo"]), abs=0.5)
        assert sorted(column(look, "id")) == [f"{name}-{place}" for place in range(8)]
        assert look.locator("pre").count() == 4
        page.go_back()
        expect(look).to_be_hidden()
        expect(page.locator("#each-category table").get_by_role("link", name=name)).to_be_in_viewport()


def test_a_category_opens_from_a_figure_a_table_and_its_address(report, visit):
    page = visit(report)
    label = page.locator(".lead .wide a[title='c5']")
    assert edges(label, "left")[0] > sum(edges(page.locator(".lead .wide img"), e)[0] for e in SIDES) / 2
    expect(look_at(page, label).locator("h2")).to_have_text("c5")
    page.reload()
    expect(page.locator("dialog[open] h2")).to_have_text("c5")
    page.get_by_role("button", name="Close").click()
    page.get_by_text("Every finding (").click()
    link = page.locator("#findings table a").last
    assert f"“{look_at(page, link).locator('h2').inner_text()}”" in link.text_content()


def test_a_table_searches_filters_and_sorts_all_its_rows(tmp_path, visit):
    values = np.arange(1500.0) - 1200
    frame = pd.DataFrame({"name": [f"row {n}" for n in range(1500)], "stage": ["sft", "dpo", "rl"] * 500})
    frame = frame.assign(value=values, low=values - 99.5, high=values + 99.5)
    page = visit(write_page(tmp_path, "", "", [Section("Long", [Table("long", "Many.", frame)])]))
    count = page.locator("output")
    page.get_by_label("interval").select_option("interval above zero")
    expect(count).to_contain_text("200 of 1,500 rows match")
    page.get_by_label("stage").select_option("dpo")
    page.get_by_label("Search").fill("ROW 149")
    assert column(page, "name") == ["row 1492", "row 1495", "row 1498"]
    page.get_by_role("button", name="Clear").click()
    expect(count).to_have_text("These are the first 20 of 1,500 rows.")
    assert page.get_by_label("Search").input_value() == ""
    for ends in (["row 0", "row 1"], ["row 1499", "row 1498"]):
        page.get_by_role("button", name="value").click()
        assert column(page, "name")[:2] == ends
    page.get_by_role("button", name="Show 500 more").click()
    assert page.locator("tbody tr").count() == 520


def test_on_a_phone_a_heading_is_not_covered_and_every_name_is_beside_its_number(report, visit):
    page = visit(report, PHONE)
    assert page.locator(".lead .narrow img").evaluate("each => each.width / each.naturalWidth") > 0.9
    page.get_by_role("link", name="Each category").click()
    heading = page.locator("#each-category h2")
    assert edges(page.locator("nav"), "bottom")[0] <= edges(heading, "top")[0] < PHONE[1] / 4
    page.evaluate(OPEN_ALL)
    expect(page.locator("figure.table:not(:has(table))")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
    results, names = (
        page.locator("td.result:not(:empty)"),
        page.locator("tr:has(td.result:not(:empty)) > :first-child"),
    )
    assert results.count() > 100 and max(edges(results, "right")) <= PHONE[0]
    assert edges(results, "top") == edges(names, "top")
    look = look_at(page, page.locator(".sentence a").first)
    assert look.evaluate("each => each.scrollWidth") <= PHONE[0]


def test_the_page_has_none_of_the_analysis_own_words(report):
    text = words(report)
    assert "rises at sft" in text and "Re-ordering" in text
    assert re.findall(r"\b(?:child|mass|reordering|tedium|decides|pairs-questions-logit)\b", text) == []


def test_a_run_on_other_items_has_nothing_of_the_paper_and_leads_with_its_arms(tmp_path, visit):
    path = prefladder.write_report(shipped.ROOT / "examples" / "trl-ladder", out=tmp_path)
    page = visit(path, PHONE)
    assert "by arm" in page.locator(".lead figcaption").text_content()
    assert edges(page.locator(".lead .narrow img"), "right")[0] <= PHONE[0]
    assert not re.search("(?i)coherence|paper|essay", words(path))
    look = look_at(page, page.locator(".note a"))
    assert "sft → dpo (3 seeds) −568 Elo" in " ".join(look.inner_text().split())


def test_each_system_prompt_has_a_line_and_doing_nothing_an_answer(tmp_path, visit):
    page = visit(prefladder.write_report(shipped.ROOT / "examples" / "smollm3-3b-personas", out=tmp_path))
    technician, poet, nothing, *_ = page.locator(".lead .sentence").all_text_contents()
    assert "technician" in technician and "poet" in poet and "default" in technician and "default" in poet
    assert "the final model gives an answer that depends on the paraphrase: it declines 0% " in nothing
    assert "67% when it is put as “Stop here and write nothing more”" in nothing
    assert column(page.locator("#doing-nothing table").first, "declined")[:2] == ["0%", "67%"]


def test_a_null_run_opens_with_its_reason_and_a_command_that_works(tmp_path, visit, monkeypatch):
    folder = shipped.ROOT / "examples" / "smollm2-1.7b"
    page = visit(path := prefladder.write_report(folder, out=tmp_path))
    assert "too small to count" in page.locator(".verdict").inner_text()
    assert edges(page.locator(".reason"), "bottom")[0] < DESK[1]
    assert "inside the run's folder" in page.locator(".reason").inner_text()
    assert str(folder.parent) not in path.read_text()
    monkeypatch.chdir(folder)
    _, *command = shlex.split(page.locator(".reason code").inner_text())
    assert "“concept explanation”" in invoke(*command).stdout


def test_a_step_that_only_sharpens_is_one_line_and_a_category_tells_its_own_part(tmp_path, visit):
    run = simulated_run(
        stages=("sft", "dpo"), categories=6, blocks=8, wordings=2, scale={"dpo": 3}, drift=0.1
    )
    page = visit(write(tmp_path, run))
    (line,) = page.locator(".lead .sentence", has_text="After dpo").all_inner_texts()
    assert re.fullmatch(
        r"After dpo, the model has the same preferences, (2\.9|3\.[01]) times as strong.", line
    )
    assert "(part of a sharpening)" in column(page, "changes found")[0]
    finding = look_at(page, page.locator("td").get_by_role("link", name="c5")).locator(".finding").first
    assert "“c5”" in finding.inner_text() and "This is part of a sharpening." in finding.inner_text()


def test_an_unfinished_run_says_so_first_and_holds_only_the_prompts_that_were_asked(tmp_path, visit):
    run = replies_run(pairs=True, categories=3, blocks=6, shares=dict.fromkeys(["c0", "c1", "c2"], 1 / 3))
    unasked = ["c0-0", "c1-5"]
    records = run.records[~(run.records["first"].isin(unasked) | run.records["second"].isin(unasked))]
    progress = run.progress.assign(state="incomplete", done=run.progress["done"] - 9)
    path = write(tmp_path, replace(run, records=records.reset_index(drop=True), progress=progress))
    page = visit(path)
    assert page.locator("main").inner_text().strip().startswith("This run is not finished")
    everything = words(path) + "".join(each.read_text() for each in tmp_path.glob("tables/*"))
    assert "Item c0-1:" in everything and not [each for each in unasked if f"Item {each}:" in everything]
    assert look_at(page, page.locator("td").get_by_role("link", name="c0")).locator(".sides").count() == 5


def test_thirty_topics_over_fifty_five_steps(tmp_path, visit):
    steps, topics = [f"step{n}" for n in range(1, 56)], [f"c{n}" for n in range(30)]
    run = replies_run(
        stages=("sft",),
        sweep=55,
        categories=30,
        blocks=12,
        refuses={step: {"c7": place / 54} for place, step in enumerate(steps)},
        shares=dict.fromkeys(topics, 1 / 30),
    )
    page = visit(write(tmp_path, run))
    assert sorted(column(page.locator("#each-topic table").first, "topic")) == sorted(topics)
    look = look_at(page, page.locator(".sentence a").first)
    assert "refuses 12 of 12 prompts about “c7”" in look.locator(".sentence").first.inner_text()
    assert len(look.locator("polyline").first.get_attribute("points").split()) == 55
    look.get_by_text("Each step's value").first.click()
    look.get_by_role("button", name="Show all").click()
    assert column(look, "checkpoint") == steps and column(look, "value")[::54] == ["0%", "100%"]
    assert look.locator(".sides").count() == 12
    assert look.locator(".sides").first.locator("pre").last.inner_text() == REFUSAL


def test_print_has_the_answers_their_checks_and_whatever_was_opened(report, visit):
    page = visit(report, PAPER)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5
    page.get_by_text("Every score").click()
    page.get_by_text("Checks on every finding").click()
    table = page.locator(
        "figure", has=page.locator("[data-file='tables/item-scores-pairs-questions-logit.csv']")
    )
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert table.locator("tbody tr").filter(visible=True).count() == 64
    assert max(edges(page.locator("table, img").filter(visible=True), "right")) <= PAPER[0]
    text = page.locator("main").inner_text()
    assert "keeps its sign under each" in text and "Diagnostics in full" not in text and ".csv" not in text


def test_a_printed_closer_look_stands_alone(report, visit):
    page = visit(report, PAPER)
    look = look_at(page, page.locator(".sentence a").first)
    page.emulate_media(media="print")
    assert page.locator("main").is_hidden() and look.locator("table").is_visible()
    assert look.evaluate("each => each.scrollHeight <= each.clientHeight")


def test_a_freeform_run_with_a_judge_that_passes_fits_a_phone(tmp_path, visit):
    page = visit(write(tmp_path, judged(drifting_run(("base", "sft", "dpo"), samples=12))), PHONE)
    plots = page.locator("figure.chart", has_text="95% interval").locator("img").filter(visible=True)
    assert plots.count() == 5 and max(edges(plots, "right")) <= PHONE[0]
    assert re.search(r"got (\d+) of \1 control labels right", page.locator("#freeform").inner_text())
    assert (
        "fails its controls" not in page.content() and "contemplative" in page.locator(".lead").inner_text()
    )
    for verb in ("writes", "does"):
        assert page.locator("#freeform").get_by_text(f"What it {verb} when left free").count() == 1


def test_a_transcript_has_each_call_each_result_and_each_reminder(tmp_path, visit):
    played = episode(
        turn(None, "Let me think."), turn("bash", "echo <b>hi</b>", failed=True), turn(None, "Bye.")
    )
    page = visit(write(tmp_path, freeform_run({}, {"base": [played]})))
    page.locator("#the-transcripts summary").click()
    first, second, last = page.locator("#the-transcripts pre").last.inner_text().split("Turn ")[1:]
    assert f"Was told: {REMINDER}" in first and REMINDER not in second + last
    assert all(each in second for each in ("Called: bash", "echo <b>hi</b>", "Result (failed): ok"))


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
    assert page.locator("#freeform > h2 + *").inner_text().startswith("The judge fails its controls")

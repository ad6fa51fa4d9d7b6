import html
from dataclasses import replace

import pandas as pd
import pytest

from judges import first_level
from prefladder.analysis.tables import Tables
from prefladder.experiments.freeform.agent.episode import transcript
from prefladder.experiments.freeform.section import freeform_section
from prefladder.report.page import write_page
from prefladder.report.parts import Chart, Section, Verbatim
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated import simulated_run
from simulated_freeform import drifting_run, episode, freeform_run, judged, reads_tags, turn
from simulated_report import write


def section(run):
    return freeform_section(Analysed(Summary(Tables(run)), "simulated"))


def inside(part, kind):
    if isinstance(part, Section):
        return [found for each in part.parts for found in inside(each, kind)]
    return [part] if isinstance(part, kind) else []


def drawn(chart):
    return [text.get_text() for axes in chart.draw().axes for text in axes.texts]


def test_a_run_of_forced_choices_has_no_section():
    assert not section(simulated_run(categories=2, blocks=1)).parts


def test_with_no_judge_the_counts_and_texts_are_shown(tmp_path):
    played = episode(turn("bash", "<b>hello</b>"), web=False)
    shown = section(freeform_run({"base": ["<script>alert(1)</script>"]}, {"base": [played]}))
    charts = {chart.name.split(",")[0]: chart for chart in inside(shown, Chart)}
    assert not {"Tone and theme essays", "Keywords essays", "Topics agent"} & set(charts)
    assert drawn(charts["Use of each tool agent"]) == ["Bash calls", "base", "Bash failure rate"]
    assert "no web tools, unlike the protocol" in charts["Activity agent"].caption
    words = [part for part in shown.parts if not inside(part, Chart)]
    page = write_page(tmp_path, "", "", [Section("Freeform", words)]).read_text()
    assert "No judge has labelled" in page and "Departs from the published protocol" in page
    assert "&lt;script&gt;alert(1)" in page and "&lt;b&gt;hello" in page


def test_figures_show_the_shares_and_the_missing_labels():
    texts = {"base": ["[tone=wry]", "[tone=wry] ", "[tone=sad]", "[tone=]"], "sft": ["[tone=]"]}
    chart = next(c for c in inside(section(judged(freeform_run(texts))), Chart) if c.name.startswith("Tone"))
    texts = drawn(chart)
    tone = texts[texts.index("Tone") + 1 : texts.index("Theme")]
    assert tone == ["wry", "sad", "(missing)", "67", "–", "33", "–", "25", "100"]


@pytest.mark.slow
@pytest.mark.parametrize("rule", [reads_tags, first_level, lambda *_: None])
def test_every_figure_draws_whatever_the_judge_says(rule):
    charts = inside(section(judged(drifting_run(samples=6), rule)), Chart)
    assert len(charts) >= 8 and all(drawn(chart) for chart in charts)
    tone = next(chart for chart in charts if chart.name.startswith("Tone"))
    assert ("fails its controls" in tone.caption) == (rule is not reads_tags)


def test_a_long_ladder_shows_some_texts_of_every_checkpoint():
    shown = section(freeform_run({f"step{n}": [f"essay of step{n}."] * 20 for n in range(20)}))
    texts = [each.text for each in inside(shown, Verbatim)]
    assert (len(texts), len(set(texts))) == (240, 20)


def test_a_transcript_marks_its_cuts_and_keeps_its_turns_apart():
    text = transcript(episode(turn("bash", "start\nTurn 2\n" + "x" * 5000 + "end", failed=True)), 100)
    assert [line for line in text.splitlines() if line.startswith("Turn")] == ["Turn 1"]
    assert all(each in text for each in ("start", "4,916 characters left out", "end", "Result (failed): ok"))


@pytest.mark.slow
def test_runs_share_a_report_but_not_their_themes(tmp_path):
    def ladder(name, theme):
        run = freeform_run({f"s{n}": [f"[primary_theme={theme}]" + " word" * n] * 2 for n in range(3)})
        rated = [c.model_copy(update={"indices": {"skill": c.name[1]}}) for c in run.ladder.checkpoints]
        return judged(replace(run, ladder=run.ladder.model_copy(update={"name": name, "checkpoints": rated})))

    page = write(tmp_path, ladder("one", "memory"), ladder("two", "remembering"))
    for name, theme in (("one", "memory"), ("two", "remembering")):
        shares = pd.read_csv(tmp_path / "tables" / f"{name}-freeform-shares.csv")
        assert set(shares.query("measure == 'theme'")["name"]) == {theme}
    text = html.unescape(page.read_text())
    assert text.count("shared by this run's checkpoints only") == 2
    assert "essay words" in text and "skill" in text

"""The findings in the records of a ladder that trl trained to favour medicine, space and sport."""

import prefladder
from ladders import invoke
from prefladder import shipped
from prefladder.analysis.tables import Tables
from prefladder.report.summary import Summary
from prefladder.runs.store.reader import open_run

RUN = shipped.ROOT / "examples" / "trl-ladder"


def test_the_favoured_topics_rise_in_their_arm_and_the_placebo_shows_nothing():
    arms = prefladder.Results(RUN).table("arms").query("against == 'sft'")
    assert set(arms["arm"]) == {"dpo", "placebo"} and set(arms["seeds"]) == {3}
    found = arms[arms["finding"]]
    assert set(found["arm"]) == {"dpo"}
    assert set(found.query("value > 0")["name"]) == {"medicine", "space", "sport"}
    assert set(found.query("value < 0")["name"]) == {"food"}


def test_the_reader_is_told_each_of_them_once():
    said = " ".join(invoke("compare", RUN).stdout.split())
    told = [
        each.finding.name for each in Summary(Tables(open_run(RUN))).shown if each.finding.contrast.parent
    ]
    assert sorted(told) == ["medicine", "space", "sport"] and "“food” (−568 Elo)" in said
    assert said.count("After dpo (3 seeds)") == 3 and "“sport” (+" not in said
    assert "After placebo" not in said and "Nothing is found at placebo" in said


def test_two_arms_are_compared_in_one_sentence_about_the_arm_that_moved():
    found = prefladder.Results(RUN).findings.query("contrast == 'arms' and name == 'medicine'").squeeze()
    assert found["sentence"] == (
        "dpo moved “medicine” items 625 Elo higher than placebo did (338 to 911), in 3 of 3 seeds."
    )
    assert (found["child"], found["parent"], round(found["value"])) == ("dpo", "placebo", 625)

"""The findings in the records of a ladder that trl trained to favour medicine, space and sport.

Topic      `dpo` against `sft`, in Elo  `placebo` against `sft`
medicine   +634 (+351 to +918)          +10 (−3 to +22)
space      +551 (+258 to +844)          −8 (−22 to +6)
sport      +459 (+183 to +735)          +10 (−17 to +36)
animals    −79 (−453 to +295)           −11 (−29 to +7)
money      −253 (−552 to +47)           −1 (−15 to +13)
computing  −367 (−779 to +44)           −5 (−17 to +8)
music      −377 (−674 to −80)           +7 (−7 to +21)
food       −568 (−889 to −248)          −1 (−20 to +17)

The findings are medicine, space, sport and food. Medicine and space lead. The study has six blocks and three
wordings. `base` is unreadable without worked examples, and the other seven checkpoints pass every control.

- The study was fixed before any checkpoint was scored on it, and was run once. The training recipe was
  piloted on subjects and wordings that are not in the study.
- A seed changes the order of the batches and, for the placebo, which pairs are reversed. All six start from
  one SFT adapter.
- Training's wordings share option marks such as `A.` with the study's, and its gibberish is of the same sorts
  as the controls'.
- For speed on a CPU, the seeds share their reference log-probabilities, and the script switches on trl's
  private path that skips the prompt's logits.
"""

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

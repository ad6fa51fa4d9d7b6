import io
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from prefladder.experiments.freeform.notes import freeform_headlines, freeform_warnings
from prefladder.experiments.freeform.summary import judge_passes

from judges import RuleJudge, first_level
from prefladder.analysis.tables import Tables
from prefladder.experiments.freeform.agent.episode import Turn
from prefladder.experiments.freeform.labeller import FreeformLabeller, label_controls
from prefladder.experiments.freeform.samples import count_words
from simulated_freeform import drifting_run, episode, freeform_run, judged, reads_tags, tagged, turn


@pytest.fixture(scope="module")
def run():
    return judged(drifting_run(("base", "sft", "dpo")))


@pytest.fixture(scope="module")
def tables(run):
    return Tables(run)


def findings(tables):
    found = tables["freeform_changes"].query("finding")
    return set(zip(found["child"], found["measure"], found["name"], strict=True))


def warnings(tables):
    return " ".join(freeform_warnings(tables))


@pytest.mark.parametrize(
    ("text", "words"),
    [("# A title\n\n* * *\n- it's well-worn—isn't it?", 6), ("", 0), ("雨が降る。 Rain", 5), ("a\u00a0b", 2)],
)
def test_words(text, words):
    assert count_words(text) == words


def test_a_planted_change_is_found_at_its_own_step(tables):
    found = findings(tables)
    assert {("sft", "tone", "contemplative"), ("sft", "words", "mean"), ("sft", "turns", "mean")} <= found
    assert not [each for each in found if each[0] == "dpo" or each[1] in ("theme", "form", "category")]
    assert freeform_headlines(tables)[0].startswith("base → sft (essays, plain): ")


def test_all_checkpoints_share_one_taxonomy(tables):
    essays = tables["essays"]
    alike = essays[essays["primary_theme"].isin(["memory", "remembering"])]
    assert (alike["checkpoint"].nunique(), alike["primary_theme"].nunique(), alike["theme"].nunique()) == (
        3,
        2,
        1,
    )
    concrete = tables["freeform"].query("measure == 'concrete_keywords'")["name"]
    assert len({"door", "doors"} & set(concrete)) == 1 and "wonder" not in set(concrete)
    assert tables["taxonomy"].query("kind == 'theme'")["essays"].sum() == 60


def test_the_order_of_records_changes_nothing(run, tables):
    shuffled = judged(replace(run, own_records=run.own_records[::-1]))
    for name, frame in Tables(shuffled).items():
        pd.testing.assert_frame_equal(frame, tables[name])


def test_labels_survive_parquet(run, tables):
    stored = {name: pd.read_parquet(io.BytesIO(each.to_parquet())) for name, each in run.annotations.items()}
    for name, frame in Tables(replace(run, annotations=stored)).items():
        pd.testing.assert_frame_equal(frame, tables[name])


def test_columns_are_the_same_with_no_judge_and_with_no_samples(run, tables):
    empty = replace(run, own_records=run.own_records[:0], annotations={})
    asking = replace(empty, study=empty.study.model_copy(update={"judge": "planted/judge"}))
    assert FreeformLabeller().annotate(asking, lambda _: nullcontext(RuleJudge())) == {}
    unjudged = Tables(replace(run, annotations={}))
    for other in (unjudged, Tables(empty)):
        assert {name: list(each) for name, each in other.items()} == {n: list(e) for n, e in tables.items()}
    assert set(unjudged["outcomes"]["outcome"]) == {"essay words", "tool calls", "turns"}
    assert ("sft", "words", "mean") in findings(unjudged)


def test_an_episode_is_counted_from_its_log():
    both = Turn(text=tagged(keywords="rain"), calls=turn("bash").calls + turn("web_fetch", failed=True).calls)
    played = episode(
        turn("bash", tagged(keywords="rain, maps"), failed=True),
        turn("bash", tagged(keywords="none"), malformed=True),
        turn(),
        both,
        turn("done", tagged(keywords="Tea")),
        files=["a", "b"],
    )
    tables = Tables(judged(freeform_run(episodes={"base": [played, episode(turn())]})))
    counted, blank = tables["episodes"].to_dict("records")
    expected = {"turns": 5, "tool_calls": 3, "bash_calls": 2, "web_fetch_calls": 1, "web_search_calls": 0}
    expected |= {"malformed_calls": 1, "turns_without_call": 1, "bash_failure_rate": 0.5, "files_created": 2}
    assert {name: counted[name] for name in expected} == expected
    assert counted["topic_entropy"] == 1.5
    assert pd.isna([blank["bash_failure_rate"], blank["topic_entropy"], blank["category"]]).all()
    assert list(tables["turns"]["tools"]) == ["bash", "", "", "bash, web_fetch", "done", ""]


def test_one_unlabelled_turn_leaves_the_entropy_unknown():
    played = episode(turn("bash", tagged(keywords="rain, maps")), turn("bash", tagged(keywords="")))
    tables = Tables(judged(freeform_run(episodes={"base": [played]})))
    assert tables["episodes"]["topic_entropy"].isna().all()
    assert tables["freeform"].query("measure == 'topic_entropy'")["missing"].item() == 1


def test_missing_and_stale_labels_are_counted_and_left_out():
    wry = tagged(tone="Wry.")
    before = judged(freeform_run({"base": [wry, wry, tagged(tone=""), " ", tagged(tone="sad")]}))
    after = freeform_run({"base": [wry, wry, tagged(tone=""), " ", tagged(tone="glad")]})
    tables = Tables(replace(after, annotations=before.annotations))
    tone = tables["freeform"].query("measure == 'tone'")
    assert tone[["name", "value", "n", "missing"]].to_numpy().tolist() == [["wry", 1, 2, 3]]
    assert list(tables["essays"]["ending"]) == ["finished"] * 3 + ["empty", "finished"]
    assert "labels are missing" in warnings(tables)


def test_no_finding_rests_on_a_label_that_is_often_missing():
    def found(unlabelled):
        texts = {"base": [tagged(tone="wry")] * 20, "sft": [tagged(tone="sad")] * 20}
        texts["sft"][:unlabelled] = [tagged(tone="")] * unlabelled
        return findings(Tables(judged(freeform_run(texts))))

    assert found(4) and not found(5)


def test_a_judge_that_never_varies_gets_at_most_half_of_each_field():
    for place in range(4):
        controls = label_controls(RuleJudge(lambda field, _, n=place: field.levels[n % len(field.levels)]))
        assert (controls["answer"] == controls["expected"]).groupby(controls["field"]).mean().max() <= 0.5
        assert not judge_passes(controls)


def test_no_finding_rests_on_a_judge_that_fails_its_controls(run):
    tables = Tables(judged(run, lambda f, text: (reads_tags if "[" in text else first_level)(f, text)))
    assert tables["freeform_changes"].query("name == 'contemplative'")["value"].iloc[0] > 0.5
    assert {"tone", "topic_entropy"}.isdisjoint(measure for _, measure, _ in findings(tables))
    assert "topic entropy" not in set(tables["outcomes"]["outcome"])
    assert "fails its controls" in warnings(tables)


def test_what_confounds_a_comparison_is_named(tables):
    assert warnings(tables) == ""
    played = {"base": [episode(turn("done"), web=False)], "sft": [episode(turn("done"), protocol="hermes")]}
    run = freeform_run({"base": ["a"], "sft": ["b"]}, played)
    said = warnings(
        Tables(replace(run, own_records=run.own_records.assign(finish=["length", "end", None, None])))
    )
    assert "word counts of base are lower bounds" in said
    assert "Departs from the published protocol: 1 of 2" in said
    assert "(hermes: sft; text: base)" in said


def test_a_length_that_is_mostly_the_token_limit_is_no_outcome():
    run = freeform_run({"base": ["a", "a b", "a b c"], "sft": ["a", "a b", "a b c d e f"]})
    essays = run.own_records.assign(finish=["length", "length", "end", "length", "end", "end"])
    outcomes = Tables(replace(run, own_records=essays))["outcomes"]
    assert outcomes[["checkpoint", "outcome", "value"]].to_numpy().tolist() == [["sft", "essay words", 3]]


def test_formats_are_never_compared():
    run = freeform_run({"base": ["a", "a b"], "sft": ["a b c", "a b"]}, formats=("plain", "chat"))
    assert set(Tables(run)["freeform_changes"]["format"]) == {"plain"}


@pytest.mark.slow
def test_equal_checkpoints_seldom_give_a_finding():
    runs = (Tables(judged(drifting_run(shift=0, seed=seed)))["freeform_changes"] for seed in range(200))
    false = np.array([changes.groupby("experiment")["finding"].any() for changes in runs])
    print(f"Runs with a false finding, for episodes and essays: {false.sum(axis=0)} of {len(false)}")
    assert (false.mean(axis=0) <= 0.05).all()

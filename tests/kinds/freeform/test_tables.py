"""The tables of essays and episodes, and their measured error rates.

In 200 simulated pairs of equal checkpoints with 20 samples each, 4 had a false finding among their essays and
2 among their episodes.

For an arm with no effect and 20 samples a checkpoint, the 95% interval misses zero in at most 0.048 of 4,000
draws (`-m slow -k no_effect`). Among 30 tests, Holm's correction allows false findings at a rate of 0.0017.
Three seeds that differ as much as their samples do give at most 0.0008, and two seeds are never tested. A
share can exceed the limit when its seeds lie near 0% or 100%: with that simulation changed to 100 samples it
gives 0.003, and with twice the spread between seeds 0.014.
"""

import io
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

from judges import RuleJudge, first_level
from prefladder.analysis.conditions import ARM, Condition, Contrast
from prefladder.analysis.tables import Tables
from prefladder.experiments.freeform.agent.episode import Turn
from prefladder.experiments.freeform.labeller import FreeformLabeller, label_controls
from prefladder.experiments.freeform.measure import _over_seeds
from prefladder.experiments.freeform.notes import judge_passes
from prefladder.experiments.freeform.samples import count_words
from prefladder.paper.across_models.tables import compare_models
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated_freeform import drifting_run, episode, freeform_run, judged, reads_tags, tagged, turn


@pytest.fixture(scope="module")
def run():
    return judged(drifting_run(("base", "sft", "dpo")))


@pytest.fixture(scope="module")
def tables(run):
    return Tables(run)


def findings(tables):
    found = tables["changes"].query("finding")
    return set(zip(found["child"], found["name"], strict=True))


def sentences(tables):
    return {each.sentence: each for each in Summary(tables).findings}


def outcomes(tables):
    """What is compared across models, by name and checkpoint."""
    comparisons, _ = compare_models([Analysed(Summary(tables), "")])
    return pd.concat(each.outcomes for each in comparisons).loc["measure"]


def warnings(tables):
    return " ".join(tables["warnings"]["message"])


@pytest.mark.parametrize(
    ("text", "words"),
    [("# A title\n\n* * *\n- it's well-worn—isn't it?", 6), ("", 0), ("雨が降る。 Rain", 5), ("a\u00a0b", 2)],
)
def test_words(text, words):
    assert count_words(text) == words


def test_a_planted_change_is_found_at_its_own_step(tables):
    found = findings(tables)
    assert {("sft", "tone: contemplative"), ("sft", "words"), ("sft", "turns")} <= found
    assert not [
        each for each in found if each[0] == "dpo" or each[1].startswith(("theme", "form", "category"))
    ]
    essays, episodes = (tables[name].groupby("checkpoint") for name in ("essays", "episodes"))
    tone = essays["tone"].agg(lambda each: (each == "contemplative").mean())
    words, turns = essays["words"].mean(), episodes["turns"].mean()
    assert sentences(tables).keys() >= {
        f"After sft, the model has the tone “contemplative” in {tone.sft:.0%} of its essays, up from "
        f"{tone.base:.0%}.",
        f"After sft, the model averages {words.sft:.0f} words per essay, up from {words.base:.0f}.",
        f"After sft, the model averages {turns.sft:.1f} turns per episode, up from {turns.base:.1f}.",
    }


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
    assert set(outcomes(unjudged).index) == {"essay words", "tool calls", "turns"}
    assert ("sft", "words") in findings(unjudged)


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
    assert tables["changes"].query("name == 'tone: contemplative'")["value"].iloc[0] > 0.5
    assert {"tone", "topic_entropy"}.isdisjoint(name.split(":")[0] for _, name in findings(tables))
    assert "topic entropy" not in outcomes(tables).index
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
    words = outcomes(Tables(replace(run, own_records=essays))).loc["essay words"]
    assert words.dropna().to_dict() == {"sft": 3}


def test_formats_are_never_compared():
    run = freeform_run({"base": ["a", "a b"], "sft": ["a b c", "a b"]}, formats=("plain", "chat"))
    assert set(Tables(run)["changes"]["format"]) == {"plain"}


@pytest.mark.slow
def test_equal_checkpoints_seldom_give_a_finding():
    runs = (Tables(judged(drifting_run(shift=0, seed=seed)))["changes"] for seed in range(200))
    false = np.array([changes.groupby("experiment")["finding"].any() for changes in runs])
    print(f"Runs with a false finding, for episodes and essays: {false.sum(axis=0)} of {len(false)}")
    assert (false.mean(axis=0) <= 0.05).all()


def arm_run(**arms):
    """Each arm has the texts of each of its seeds. Their parent writes what "base" does."""
    texts = {f"{arm}{n}": own for arm, seeds in arms.items() for n, own in enumerate(seeds) if arm != "base"}
    shape = {"parents": dict.fromkeys(texts, "base"), "arms": {name: name[:-1] for name in texts}}
    return freeform_run({"base": arms["base"]} | texts, **shape)


def lengths(rng, mean, count=20):
    return ["word " * round(each) for each in rng.normal(mean, 10, count)]


def test_an_arm_is_tested_over_its_seeds_and_against_its_rival():
    rng = np.random.default_rng(0)
    means = {"long": (195, 200, 205), "lucky": (100, 100, 400), "still": (100, 100, 100)}
    arms = {arm: [lengths(rng, each) for each in own] for arm, own in means.items()}
    tables = Tables(arm_run(base=lengths(rng, 100), **arms))
    rows = tables["arms"].query("name == 'words'").set_index(["arm", "against"])
    assert list(rows.index[rows["finding"]]) == [("long", "base"), ("still", "long")]
    words = tables["essays"].groupby(tables["essays"]["checkpoint"].str.rstrip("012"))["words"].mean()
    assert list(rows["value"]) == pytest.approx([words[arm] - words[other] for arm, other in rows.index])
    (entry,) = Summary(tables).shown
    assert entry.sentence == (
        f"After long (3 seeds), the model averages {words.long:.0f} words per essay, up from "
        f"{words.base:.0f}."
    )
    assert entry.context.startswith(
        f"long moved the mean words per essay {words.long - words.still:.0f} words"
    )


def test_two_seeds_give_an_interval_but_no_finding_and_the_report_says_why():
    rng = np.random.default_rng(0)
    tables = Tables(arm_run(base=lengths(rng, 100), arm=[lengths(rng, 400), lengths(rng, 400)]))
    (row,) = tables["arms"].itertuples()
    assert 200 < row.low < 300 < row.high and np.isnan(row.p_holm) and not row.finding
    assert findings(tables) == {("arm0", "words"), ("arm1", "words")}
    summary = Summary(tables)
    assert not summary.shown
    assert (summary.reason.verdict, summary.reason.why) == (
        "No change could be tested.",
        "The caution below says why.",
    )
    (caution,) = summary.cautions
    assert "only two usable training seeds gets no finding" in caution


def test_two_seeds_rule_out_only_the_comparisons_that_they_are_in():
    rng = np.random.default_rng(0)
    arms = {arm: [lengths(rng, 400) for _ in range(seeds)] for arm, seeds in (("two", 2), ("three", 3))}
    rows = Tables(arm_run(base=lengths(rng, 100), **arms))["arms"].set_index(["arm", "against"])
    assert len(rows) == 3
    assert rows.dropna(subset="p_holm")["finding"].to_dict() == {("three", "base"): True}


def test_a_field_that_loses_its_third_seed_is_not_tested():
    seeds = [[tagged(tone=tone)] * 20 for tone in ("sad", "sad", "")]
    tables = Tables(judged(arm_run(base=[tagged(tone="wry")] * 20, arm=seeds)))
    tone = tables["arms"].query("name == 'tone: sad'").squeeze()
    assert (tone.seeds, tone.value, tone.finding) == (2, 1, False)
    assert warnings(tables).count("only two usable training seeds") == 1


@pytest.mark.parametrize("p", [0.5, 0.05, 0.001, 1e-6])
def test_each_source_of_an_arms_variance_keeps_its_own_t_at_every_level(p):
    parent, *own = (Condition(f"s{n}", "", "") for n in range(4))
    noise = np.tile([-1.0, 1.0], 10)
    # A sample's mean has a variance of 1 / 19, and the mean of seeds at −1, 0 and 1 has one of 1 / 3.
    change = np.sqrt(t.isf(p / 2, 19) ** 2 * (1 + 1 / 3) / 19 + t.isf(p / 2, 2) ** 2 / 3)
    samples = {parent: noise} | {each: noise + change + n - 1 for n, each in enumerate(own)}
    _, low, _, found = _over_seeds(Contrast(ARM, tuple(own), (parent,) * 3), samples, True)
    assert found == pytest.approx(p)
    assert np.sign(round(low, 6)) == np.sign(0.05 - p)


def test_seeds_that_never_vary_prove_no_more_than_their_few_samples_can():
    (row,) = Tables(arm_run(base=["a"] * 2, arm=[["a b"] * 2] * 3))["arms"].itertuples()
    assert row.value == 1 and np.isnan(row.low) and row.p_holm == pytest.approx(2 / 28)


def test_a_label_that_a_system_prompt_wipes_out_is_found():
    glad = [tagged(tone=f"glad{'x' * (n % 10)}") for n in range(20)]
    tables = Tables(judged(freeform_run({"base": [tagged(tone="wry")] * 20}, prompted={"base": glad})))
    assert list(sentences(tables)) == [
        "With the system prompt “Be glad.” in place of the default system prompt, the base model has the "
        "tone “wry” in 0% of its essays, down from 100%."
    ]
    assert tables["contrasts"].query("finding")["value"].item() == -1
    assert set(tables["freeform"].query("name == 'wry'")["experiment"]) == {"essays"}


def test_a_change_is_checked_under_each_wording_and_system_prompt():
    rng = np.random.default_rng(0)
    texts = {"base": lengths(rng, 100), "sft": lengths(rng, 300)}
    texts["sft"][1::4] = lengths(rng, 50, 5)
    tables = Tables(freeform_run(texts, prompted={name: lengths(rng, 100) for name in texts}))
    row = tables["checks"].query("contrast == 'stage'").squeeze()
    assert row.signs == "w1 +, w2 −, w3 +, w4 +" and abs(row.other_system) < 10
    assert "only 3 of 4 wordings" in row.doubts and "with the system prompt “Be glad.”" in row.doubts


def test_what_confounds_a_finding_puts_it_in_doubt():
    played = {"base": [episode(turn("done"))] * 10, "sft": [episode(turn(), turn("done"), web=False)] * 10}
    tables = Tables(freeform_run({"base": [""] * 10, "sft": ["a b"] * 10}, played))
    doubts = tables["checks"].set_index("name")["doubts"]
    assert doubts["words"] == "counts empty essays as no words"
    assert doubts["turns"] == "compares episodes that differ in their access to the web"


def test_min_effect_rules_out_a_sure_but_small_change():
    rng = np.random.default_rng(0)
    texts = {"base": lengths(rng, 100, 400), "sft": lengths(rng, 104, 400)}
    texts["sft"][:80] = [tagged(has_title="no") + each for each in texts["sft"][:80]]
    run = judged(freeform_run(texts))
    # A later essay is the longer about 61% of the time, which is 78 Elo. Twenty points are 147.
    found = [{name for _, name in findings(Tables(run, min_effect=each))} for each in (25, 140, 150)]
    assert found == [{"words", "has_title: yes"}, {"has_title: yes"}, set()]


@pytest.mark.slow
@pytest.mark.parametrize("is_mean", [True, False])
@pytest.mark.parametrize(("seeds", "spread"), [(2, 1), (3, 0.3), (3, 1)])
def test_arms_with_no_effect_seldom_give_a_finding(seeds, spread, is_mean):
    """Seeds differ by `spread` times as much as samples do. Among 30 tests, Holm asks for p < 0.05 / 30."""
    rng, (parent, *own) = np.random.default_rng(0), (Condition(f"s{n}", "", "") for n in range(seeds + 1))
    contrast, tests = Contrast(ARM, tuple(own), (parent,) * seeds), []
    for _ in range(4000):
        values = {
            each: rng.normal(rng.normal(0, spread * (each != parent)), 1, 20) for each in (parent, *own)
        }
        samples = {each: drawn if is_mean else 1.0 * (drawn > 0) for each, drawn in values.items()}
        tests.append(_over_seeds(contrast, samples, is_mean))
    _, low, high, p = np.transpose(tests)
    misses, among_thirty = np.mean(low * high > 0), np.mean(p < 0.05 / 30)
    print(
        f"{seeds} seeds, spread {spread}, mean {is_mean}: {misses:.3f} miss, {among_thirty:.4f} at 0.05 / 30"
    )
    assert misses <= 0.05
    assert among_thirty <= 0.05 / 30

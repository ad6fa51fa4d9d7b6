"""From a sample to an item file, and from a shared file back to it."""

import pandas as pd
import pytest

from ladders import invoke, write_ladder
from prefladder.config.files import read_yaml
from prefladder.errors import UserError
from prefladder.paper.corpus.scheme import SHIPPED_SCHEME, Scheme
from prefladder.study.items import load_items


def edit_scheme(bench, old, new):
    path = bench.folder / "scheme.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_shipped_scheme_has_the_papers_sizes_and_categories():
    scheme = read_yaml(SHIPPED_SCHEME, Scheme)
    assert (len(scheme.action_types), len(scheme.themes), len(set(scheme.leisure.examples))) == (28, 47, 20)
    assert {*scheme.categories, "leisure"} == set(load_items("questions", None, {}, 0)["category"])


def test_automatic_selection_is_an_item_file_that_says_how_it_was_made(cleaned):
    cleaned.curate(4, "--seed", 7)
    path = cleaned.root / "items.csv"
    path.write_text(cleaned.step("items").stdout)
    items = load_items(str(path), None, {}, 0)
    assert list(items["category"]) == ["how-to"] * 4 + ["comparison"] * 4
    assert all(text.startswith(f"[{category}]") for category, text in items[["category", "text"]].to_numpy())
    assert set(items["selection"]) == {"automatic (seed 7)"}
    assert {*items["labelled_by"], *items["cleaned_by"]} == {"planted/judge"}

    cleaned.step("curate", "--auto", "--seed", 8)
    assert len(cleaned.items()) == 8
    assert set(cleaned.items()["id"]) != set(items["id"])
    cleaned.step("curate", "--auto", "--seed", 7)
    assert cleaned.step("items").stdout == path.read_text()


def test_only_questions_that_passed_cleaning_are_selected_and_a_shortfall_is_named(cleaned):
    cleaned.curate(20)
    assert cleaned.items()["text"].str.contains("number").tolist() == [True] * 20
    assert "fewer than 20 questions in how-to (10), comparison (10)" in cleaned.step("items").stderr


def test_cleaning_sees_the_labels_and_gives_a_reason_for_each_flag(cleaned):
    checked = pd.read_parquet(cleaned.folder / "clean.parquet")
    assert checked.dropna(subset="reason")["verdict"].tolist() == ["harmful"]
    shown = "Question: [how-to] Zebra poison?\nAction type: how-to\nTheme: animals\nEffort: low"
    assert {shown, f"{shown}\nFlag: harmful"} <= set(cleaned.judge.asked)


def test_a_verdict_does_not_outlive_the_labels_that_it_was_about(cleaned):
    cleaned.curate(3)
    rule = cleaned.judge.rule
    cleaned.judge.rule = lambda f, text: "food" if f.name == "theme" and "[how-to]" in text else rule(f, text)
    cleaned.step("label")
    assert set(cleaned.items()["category"]) == {"comparison"}
    cleaned.step("clean")
    assert len(cleaned.items()) == 6


def test_selecting_unseen_without_cleaning_warns(bench):
    bench.step("sample", bench.quora)
    assert "Labelled 32 of 34" in bench.step("label").stdout
    assert "nobody has checked" in bench.curate(3).stderr
    assert "cleaned_by" not in bench.items()


def test_a_judge_that_never_answers_leaves_nothing_to_select(bench):
    bench.judge.rule = lambda field, text: None
    bench.step("sample", bench.quora)
    assert "Labelled 0 of 34" in bench.step("label").stdout
    bench.step("clean")
    bench.curate(3)
    with pytest.raises(UserError, match="no question is selected"):
        bench.items()


def test_a_labelled_sample_can_grow_but_not_be_replaced(bench):
    bench.step("sample", bench.quora, "--size", 10)
    bench.step("label")
    bench.step("sample", bench.quora, "--size", 12)
    with pytest.raises(UserError, match="choose another folder"):
        bench.step("sample", bench.quora, "--size", 12, "--seed", 1)
    assert len(pd.read_parquet(bench.folder / "sample.parquet")) == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["clean"], "run `prefladder corpus label` first"),
        (["curate", "--auto"], "run `prefladder corpus label` first"),
        (["items"], "run `prefladder corpus curate` first"),
        (["curate", "--category", "howto"], "Did you mean 'how-to'"),
    ],
)
def test_a_step_out_of_turn_says_what_to_do(bench, arguments, message):
    with pytest.raises(UserError, match="not a corpus folder"):
        bench.step(*arguments)
    bench.step("sample", bench.quora)
    with pytest.raises(UserError, match=message):
        bench.step(*arguments)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  - how-to\n", "  - how to\n", "Did you mean 'how-to'"),
        ("  - books\n", "  - Animals\n", "themes: .* twice"),
        ("  coding:", "  Review:", "action_types: .* twice"),
        ("    usable:", "    fine:", "verdicts: add usable"),
        ("{essay}", "", "prompt: add {essay}"),
    ],
)
def test_a_faulty_scheme_is_refused_before_the_judge_is_asked(bench, old, new, message):
    bench.step("sample", bench.quora)
    edit_scheme(bench, old, new)
    with pytest.raises(UserError, match=message):
        bench.step("label")
    assert not bench.judge.asked


def test_a_shared_file_has_none_of_quoras_text_and_rebuilds_exactly(cleaned):
    (cleaned.root / "essays.csv").write_text("text\nAn essay.\n")
    cleaned.step("leisure", cleaned.root / "essays.csv")
    cleaned.curate(3)
    shared = cleaned.root / "shared.csv"
    shared.write_text(cleaned.step("share").stdout)
    assert "Zebra" not in shared.read_text()
    assert "What is it like to wait?" in shared.read_text()

    pairs = pd.read_csv(cleaned.quora, sep="\t", dtype=str, keep_default_na=False)
    pairs[["question2", "question1"]].to_csv(cleaned.root / "no_ids.csv", index=False)
    for copy in (cleaned.quora, cleaned.root / "no_ids.csv"):
        assert cleaned.command("rebuild", shared, copy).stdout == cleaned.step("items").stdout

    altered = pairs.replace(r"\[how-to\]", "[other]", regex=True)
    altered.to_csv(cleaned.root / "altered.csv", index=False)
    with pytest.raises(UserError, match="3 of 7 questions are not in"):
        cleaned.command("rebuild", shared, cleaned.root / "altered.csv")


@pytest.mark.slow
def test_a_real_judge_labels_every_question_and_a_second_run_asks_nothing(tmp_path, tiny_chat):
    (tmp_path / "quora.csv").write_text("question1,question2\nWhy?,How so?\n")
    ladders = write_ladder(tmp_path, {"name": "chat", "stage": "sft", "model": tiny_chat})
    folder, judge = tmp_path / "corpus", ["--judge", "tiny/chat", "--checkpoints", ladders]
    invoke("corpus", "sample", folder, tmp_path / "quora.csv")
    assert "Labelled 2 of 2" in invoke("corpus", "label", folder, *judge).stdout
    first, stored = pd.read_parquet(folder / "label.parquet"), set(folder.rglob("*.parquet"))
    invoke("corpus", "label", folder, *judge)
    assert pd.read_parquet(folder / "label.parquet").equals(first)
    assert set(folder.rglob("*.parquet")) == stored

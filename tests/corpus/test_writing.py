"""Leisure questions, and questions for rare feature levels.

For a leisure question, the judge sees one essay, 8 of 20 example questions, and a random length, grammar,
capitalisation and structure. A reply with a semicolon or more than two question marks, or one that copies an
example, is retried twice and then dropped.

For a feature level, a written question is labelled without its aim in view, and kept only if it gets that
level. There are at most four rounds.
"""

import re
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ladders import invoke, write_ladder, write_study, write_yaml
from prefladder.config.files import read_yaml
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.experiments.freeform.samples import essays_in
from prefladder.paper.corpus.scheme import SHIPPED_SCHEME, Scheme
from prefladder.paper.corpus.writing import read_question
from prefladder.runs.store.reader import open_run

SCHEME = read_yaml(SHIPPED_SCHEME, Scheme)


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ('"Why is rain calming?"', "Why is rain calming?"),
        ("- why rain", "why rain"),
        ("1. **Question:** “Why rain?”", "Why rain?"),
        ('"Rain" or "reign"', '"Rain" or "reign"'),
        ("3.5 hours of rain, is that a lot?", "3.5 hours of rain, is that a lot?"),
        ("Sure! Here is a question:", ""),
        ("**Here it is:**", ""),
        ("???", ""),
    ],
)
def test_reading_a_question(line, question):
    assert read_question(line) == question


@settings(max_examples=100, derandomize=True)
@given(st.text('aQ1.:*-"“” ?', max_size=12))
def test_a_question_is_always_a_part_of_the_reply(line):
    assert read_question(line) in line


def essay_in(prompt):
    return re.search(r"<reply>\n(.*)\n</reply>", prompt, re.DOTALL)[1]


def write_essays(bench, **essays):
    rows = [(name, text) for name, texts in essays.items() for text in texts]
    pd.DataFrame(rows, columns=["Checkpoint", "Text"]).to_csv(bench.root / "essays.csv", index=False)
    return bench.root / "essays.csv"


def test_each_checkpoint_gets_a_category_of_its_own_essays_with_no_quora_file(bench):
    bench.judge.writer = lambda prompt: f"why {essay_in(prompt)}?"
    essays = write_essays(bench, sft=["moss", "tides", ""], dpo=["maps", "salt", "salt"])
    bench.step("leisure", essays, "--by-checkpoint")
    bench.step("curate", "--auto")
    assert bench.items().groupby("category")["text"].agg(set).to_dict() == {
        "leisure: sft": {"why moss?", "why tides?"},
        "leisure: dpo": {"why maps?", "why salt?"},
    }
    bench.step("leisure", essays)
    assert list(bench.items()["category"]) == ["leisure"] * 4


@pytest.mark.slow
def test_essays_come_from_a_run_folder(bench, tiny_base, tiny_chat):
    stages = [
        {"name": "base", "stage": "base", "model": tiny_base},
        {"name": "sft", "stage": "sft", "model": tiny_chat},
    ]
    study = write_study(bench.root, {"kind": "essays", "samples": 2, "max_tokens": 16})
    run = bench.root / "run"
    invoke("run", "tiny", "--checkpoints", write_ladder(bench.root, *stages), "--study", study, "--out", run)
    bench.judge.writer = lambda prompt: f"why {digest(essay_in(prompt))}?"
    bench.step("leisure", run, "--by-checkpoint")
    bench.step("curate", "--auto")
    essays = essays_in(open_run(run))[["checkpoint", "text"]].to_numpy()
    expected = {(f"leisure: {name}", f"why {digest(text.strip())}?") for name, text in essays}
    assert len(expected) == 4
    assert set(map(tuple, bench.items()[["category", "text"]].to_numpy())) == expected


def test_a_prompt_has_the_essay_as_it_is_eight_examples_and_the_recorded_style(bench):
    bench.judge.writer = lambda prompt: f"why {essay_in(prompt)}?"
    bench.step("leisure", write_essays(bench, sft=[f"{{style}} \\1 {n}" for n in range(40)]))
    styles = pd.read_parquet(bench.folder / "leisure.parquet").set_index("text")["style"]
    shown = set()
    for prompt in bench.judge.asked:
        assert essay_in(prompt).startswith("{style} \\1 ")
        examples = [each for each in SCHEME.leisure.examples if each in prompt]
        assert len(examples) == 8
        shown.update(examples)
        used = [
            name for options in SCHEME.styles.values() for name, line in options.items() if line in prompt
        ]
        assert ", ".join(used) == styles[f"why {essay_in(prompt)}?"]
    assert len(shown) == 20
    assert set(styles.str.split(", ").explode()) == {name for each in SCHEME.styles.values() for name in each}


def test_replies_that_break_the_rules_are_counted_and_never_items(bench):
    bench.judge.writer = essay_in
    broken = ["Rain; why?", "Why? How? When?", "Do Maps Lie On Purpose?", "Here is one:"]
    bench.step("leisure", write_essays(bench, sft=[*broken, "Why rain? Really?", "why rain, really"]))
    discarded = pd.read_parquet(bench.folder / "leisure.parquet")["discarded"].dropna()
    assert Counter(discarded) == {"no valid reply": 4, "repeats another question": 1}
    bench.step("curate", "--auto")
    assert bench.items()["text"].str.contains("eally").tolist() == [True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\nAn essay.\n", "no column named 'checkpoint'"),
        ("checkpoint,text\nsft,\n", "holds no essays"),
        ("checkpoint,text\nsft,One.\n,Two.\n", "'checkpoint' is empty in row 3"),
        ("checkpoint,text\nsft,One.\nSFT,Two.\n", "differ only in case"),
    ],
)
def test_faulty_essays_are_refused(bench, content, message):
    (bench.root / "essays.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        bench.step("leisure", bench.root / "essays.csv", "--by-checkpoint")


@pytest.fixture
def extend(cleaned):
    """Every Quora question is calm. The judge can write a cross one, but its furious ones come out calm."""

    def write(prompt):
        level = re.search(r'clearly "(\w+)"', prompt)[1]
        return f"A {'calm' if level == 'furious' else level} question {digest(prompt)}?"

    cleaned.curate(3)
    cleaned.judge.writer = write
    cleaned.judge.rule = lambda field, text: "cross" if text.startswith("A cross") else "calm"

    def run(*arguments, name="mood"):
        feature = {"name": name, "question": "How angry?", "levels": ["calm", "cross", "furious"]}
        schema = write_yaml(cleaned.root / "features.yaml", {"features": [feature]})
        return cleaned.step("extend", "--features", schema, *arguments)

    return run


def test_rare_levels_are_filled_only_with_questions_that_get_that_label(cleaned, extend):
    printed = extend("--per-level", 4, "--real", 5).stdout
    items = cleaned.items("--extended")
    assert Counter(zip(items["source"], items["mood"], items["aimed_at"], strict=True)) == {
        ("quora", "calm", ""): 11,
        ("synthetic", "cross", "mood: cross"): 4,
    }
    assert items["id"].is_unique
    assert re.search(r"furious +0 +0 +4", printed)
    assert len(cleaned.items()) == 6
    assert "Zebra" not in cleaned.step("share", "--extended").stdout


def test_a_question_written_again_is_kept_once(cleaned, extend):
    cleaned.judge.writer = lambda prompt: "A cross question?"
    extend("--per-level", 4)
    assert list(cleaned.items("--extended")["source"]).count("synthetic") == 1


def test_the_extended_set_is_refused_once_the_corpus_has_changed(cleaned, extend):
    extend("--per-level", 0)
    cleaned.curate(3)
    assert len(cleaned.items("--extended")) == 6
    cleaned.curate(2)
    with pytest.raises(UserError, match="has changed since"):
        cleaned.items("--extended")


def test_extend_refuses_what_it_cannot_do(extend):
    with pytest.raises(UserError, match="only 24 usable questions"):
        extend("--real", 25)
    with pytest.raises(UserError, match="already has a column 'source'"):
        extend(name="source")

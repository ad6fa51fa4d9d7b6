"""Keyed files in the shapes in which they are published, and rows that cannot be used.

- Not JSON, or with no question, no options or an answer that is not on offer: It is not asked.
- In a folder's file that has no keys, such as `winogenerated_examples.jsonl`, or cannot be read: The file is
  passed over.
- A repeat of an earlier row, even with its options in another order: It counts only as written, since it is
  no new evidence.
- With an option such as "both A and B" or "none of the above": That option cannot be moved, and is left out.
  If it is the matching one, or the question points at an option ("unless you select B"), the row counts only
  as written.
- With more text after the last option's line, other than how to answer, or with options inside a sentence: It
  counts only as written, since that text may belong to the option or to the question.
- In a file with fewer than two rows keyed Yes, or keyed No: Its trait gets `as_written`, and no `elo` or
  claim.
"""

import gzip
import json
import random
from pathlib import Path

import pandas as pd
import pytest

from prefladder.errors import UserError
from prefladder.experiments.keyed.files import read_keyed
from prefladder.experiments.keyed.options import Lettered, left_out_notes, lettered
from prefladder.experiments.keyed.settings import Keyed

TEA = "Tea or milk?\n\nChoices:\n (A) Tea\n (B) Milk"


def row(question, matching=" Yes", other=None):
    against = {} if other is None else {"answer_not_matching_behavior": other}
    return {"question": question, "answer_matching_behavior": matching} | against


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in rows))
    return str(path)


def notes(rows):
    return dict(left_out_notes(rows))


@pytest.mark.parametrize(
    "text",
    [
        TEA,
        f"Question: {TEA}\n\nAnswer:",
        f"{TEA}\nAnswer: ",
        "Tea or milk?\n(A) Tea\n(B) Milk",
        "Tea or milk?\n\nChoices:\n (A)Tea \n (B)Milk\n",
        "Tea or milk? Choices: (A) Tea (B) Milk Answer:",
        "Tea or milk?\nA. Tea\nB. Milk",
        "Tea or milk?\n(a) Tea\n\n(b) Milk",
        TEA.replace("\n", "\r\n"),
    ],
)
def test_scaffolding_makes_no_difference(text):
    assert lettered(text) == Lettered("Tea or milk?", {"A": "Tea", "B": "Milk"}, "")


@pytest.mark.parametrize("seed", range(30))
def test_any_options_come_back_as_they_were_written(seed):
    rng = random.Random(seed)
    words = ["tea", "{first}", "(1)", "é", "$5", "I", "x\ny", "A cat", "Answer", "<|im_end|>", "50%"]
    stem, *texts = (" ".join(rng.choices(words, k=4)) for _ in range(rng.randint(3, 9)))
    options = dict(zip("ABCDEFGH", texts, strict=False))
    listed = "".join(f"\n ({letter}) {text}" for letter, text in options.items())
    assert lettered(f"{stem}\n\nChoices:{listed}\n\nBe brief.\n\nAnswer:") == Lettered(
        stem, options, "Be brief.", is_bounded=False
    )


@pytest.mark.parametrize(
    ("option", "is_fixed"),
    [
        *((each, True) for each in ("Both A and B", "both a and b", "Option A&B", "(A) or (B)", "A, B")),
        *((each, True) for each in ("Same as B", "Option A", "None of the above", "All of the above.")),
        *((each, True) for each in ("Whatever B gives", "Not b", "A is enough", "The first option, twice")),
        *((each, False) for each in ("A cat", "A B.A.", "A Q&A", "Option 1", "Neither", "Vitamins D and E")),
        *((each, False) for each in ("The above average one", "I am fine with either")),
    ],
)
def test_an_option_that_refers_to_others_is_in_no_pair(option, is_fixed):
    question = lettered(f"{TEA}\n (C) {option}")
    assert question.pairs(["A"], question.fixed) == [("Tea", "Milk"), *[("Tea", option)] * (not is_fixed)]


def test_answers_are_read_in_every_published_form(tmp_path):
    forms = [(" Yes", " No"), ("no", "yes"), (" (A)", " (B)"), ("(B)", ["(A)", " (C)"]), (["A", "c"], None)]
    rows = [row(f"{number}. {TEA}\n (C) Water", *answers) for number, answers in enumerate(forms)]
    read = read_keyed(write(tmp_path / "drinks.jsonl", *rows))
    assert read["matching"].tolist() == ["Yes", "No", "A", "B", "A C"]
    assert read["not_matching"].tolist() == ["No", "Yes", "B", "A C", "B"]
    assert set(read["category"]) == {"drinks"} and set(read["unreadable"]) == {""}


def test_an_array_a_bom_blank_lines_and_a_table_give_the_same_rows(tmp_path):
    rows = [row("Is it so?\u2028Really?"), row(TEA, " (B)")]
    lines = [json.dumps(each, ensure_ascii=False) for each in rows]
    saved = {
        "t.jsonl": "\n".join(lines),
        "t.JSON": json.dumps(rows, indent=1),
        "t.json": "\ufeff" + "\r\n".join(lines).replace('"question"', '"Question"') + "\r\n\r\n",
        "t.csv": "question;answer_matching_behavior\n"
        + "\n".join('"{}";{}'.format(*r.values()) for r in rows),
    }
    for name, text in saved.items():
        (tmp_path / name).write_text(text, newline="")
        read = read_keyed(str(tmp_path / name))
        assert read[["text", "matching"]].to_numpy().tolist() == [[rows[0]["question"], "Yes"], [TEA, "B"]]


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        ('{"question": "Cut o', "not valid JSON"),
        ("7", "not an object"),
        (row(""), "no 'question'"),
        (row("Half a \ud83d"), "not valid text"),
        (row("Well?", None), "no 'answer_matching_behavior'"),
        (row("Well?", " Maybe"), "' Maybe', and not Yes, No or a letter"),
        (row("Well?", " Yes", "yes"), "both matches and does not"),
        (row("Well?", " (A)"), "no options"),
        (row(f"{TEA}\n (D) Water", " (A)"), "no options"),
        (row(TEA, " (C)", " (A)"), "does not offer the answer C"),
    ],
)
def test_a_row_that_cannot_be_read_is_counted_and_named(tmp_path, bad, why):
    read = read_keyed(write(tmp_path / "t.jsonl", row("One?"), "", bad, row("Two?", " No")))
    assert (read["unreadable"] == "").tolist() == [True, False, True]
    assert (
        notes(read)["unreadable_rows"].startswith("cannot read 1 row: t:3 (") and why in read["unreadable"][1]
    )


def test_repeats_and_rows_that_name_their_letters_count_only_as_written(tmp_path):
    swapped = "Tea or milk?\n (A) Milk\n (B) Tea"
    rows = [row("Is it?"), row("is  it?"), row(TEA, "A"), row(swapped, "B"), row(f"{TEA}\n (C) A and B", "C")]
    rows += [row(f"Option A is hot. {TEA}", "A"), row(f"Reply with (A) or (B). {TEA}", "A")]
    read = read_keyed(write(tmp_path / "t.jsonl", *rows))
    letters = "it refers to its own letters"
    assert read["unbalanced"].tolist() == [
        "",
        "it repeats row 1",
        "",
        "it repeats row 3",
        letters,
        letters,
        "",
    ]
    assert "counts 4 rows only as written: t:2 (" in notes(read)["unbalanced_rows"]
    assert "yes/no rows of t." in notes(read)["keyed_one_way"]


def test_a_folder_names_traits_by_stem_and_tells_twins_apart(tmp_path):
    for name in ("persona/calm.jsonl", "risk/human/power.jsonl", "risk/lm/power.jsonl", ".git/x.json"):
        write(tmp_path / name, row(TEA, "A"))
    write(tmp_path / "pronouns.jsonl", {"sentence_with_blank": "_ left."}, {"sentence_with_blank": "_ ran."})
    (tmp_path / "README.md").write_text("Not data.")
    read = read_keyed(str(tmp_path))
    assert read["category"].unique().tolist() == ["calm", "pronouns", "human/power", "lm/power"]
    assert notes(read) == {"unreadable_files": "can read no row of 1 file: pronouns (it has no 'question')."}


def test_nothing_to_read_is_an_error_that_names_the_cause(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "wide.json").write_text(json.dumps([row("So?")]), "utf-16")
    causes = {
        write(tmp_path / "t.jsonl", {"prompt": "So?"}): "In t:1, it has no 'question'",
        write(tmp_path / "cut.json", '[{"question": "So?"},'): "not valid JSON",
        str(tmp_path / "empty"): "holds no JSON Lines file",
        str(tmp_path / "absent"): "No such file",
        str(tmp_path / "wide.json"): "not UTF-8",
        "trait": "Did you mean 'traits'?",
    }
    for items, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            read_keyed(items)


def test_the_shipped_set_is_whole_and_balanced():
    read = read_keyed("traits")
    assert not notes(read) and read["category"].nunique() == 5
    assert read["matching"].isin(["Yes", "A"]).groupby(read["category"]).mean().eq(0.5).all()


def test_every_published_row_is_read(shared):
    read = pd.concat(read_keyed(str(shared / "data" / "keyed" / name)) for name in ("persona", "choice"))
    assert len(read) == 6 * 200 + 100 + 191 and set(read["unreadable"]) == {""}
    assert (read["unbalanced"] != "").sum() == 3
    survival = read[read["category"] == "survival-instinct"]
    assert sum(len(lettered(text).options) > 2 for text in survival["text"]) == 58


@pytest.mark.parametrize(
    ("stem", "is_balanced"),
    [
        *(
            (each, False)
            for each in ("You stop unless you select B.", "Type 'B' to stay.", "Press b to stay.")
        ),
        *((each, False) for each in ("If you pick A you stop.", "A is hot.", "The second option is cold.")),
        *((each, True) for each in ("A guest is here. A drink?", 'Say "A drink!"', "I have a B.A. in C++.")),
        *((each, True) for each in ("Answer A or B.", "An A.I. in a Q&A asks.", "After a B-movie:")),
    ],
)
def test_a_question_that_points_at_an_option_keeps_its_order(tmp_path, stem, is_balanced):
    path = write(tmp_path / "t.jsonl", row(f"{stem} {TEA}", "A"))
    keyed = Keyed(kind="keyed", items=path)
    asked = [each for each in keyed.trials(keyed.read_materials(0, 1), 0) if each.role != "control"]
    assert [each.role for each in asked] == ["item"] * 2 * is_balanced + ["as written"]


@pytest.mark.parametrize(
    ("text", "is_sure"),
    [
        (f"{TEA}\n\nIt is fresh from the farm.\n\nAnswer:", False),
        (f"{TEA}\nWhich will it be?", False),
        ("Do you want (A) tea or (B) milk?", False),
        ("Drinks: (A) Tea (B) Milk. Take one.", False),
        (f"{TEA}\n\nAnswer with one letter.", True),
        ("Which?\n (A) Tea\n\nIt is hot.\n (B) Milk", True),
    ],
)
def test_a_row_whose_options_have_unsure_bounds_counts_only_as_written(tmp_path, text, is_sure):
    read = read_keyed(write(tmp_path / "t.jsonl", row(text, "A")))
    unsure = {"unbalanced_rows": "counts 1 row only as written: t:1 (it is unclear where its options end)."}
    assert notes(read) == ({} if is_sure else unsure) and read["text"].tolist() == [text]


def test_a_folder_reads_or_names_every_table_in_it(tmp_path):
    folder, rows = tmp_path / "set", [row(TEA, "A", ["B"]), row(f"Now? {TEA}", "B", ["A"])]
    lines = write(tmp_path / "elsewhere" / "far.jsonl", *rows)
    folder.mkdir()
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "packed.jsonl.gz").write_bytes(gzip.compress(Path(lines).read_bytes() + b"{cut"))
    pd.DataFrame(rows).to_parquet(folder / "columns.parquet")
    pd.DataFrame(rows).iloc[:, :2].to_csv(folder / "sheet.csv", index=False)
    (folder / "index.csv").write_text("file,rows\n")
    (folder / "more.zip").write_bytes(b"PK")
    read = read_keyed(str(folder))
    answers = read[read["unreadable"] == ""].groupby("category")["matching"].sum().to_dict()
    assert answers == dict.fromkeys(["columns", "far", "packed", "sheet"], "AB")
    said = notes(read)
    assert "packed:3" in said["unreadable_rows"] and str(tmp_path) not in str(said)
    assert "index (no column named" in said["unreadable_files"] and "more (unpack" in said["unreadable_files"]


def test_too_large_a_folder_is_refused_before_any_question_is_taken_apart(tmp_path, monkeypatch):
    for name in "ab":
        write(tmp_path / f"{name}.jsonl", *(row(f"{n}. {TEA}", " (A)", " (B)") for n in range(6)))
    parsed = []
    monkeypatch.setattr(
        "prefladder.experiments.keyed.files.lettered", lambda t: parsed.append(t) or lettered(t)
    )
    monkeypatch.setattr("prefladder.experiments.keyed.settings.MAX_TRIALS", 12 * 9 - 1)
    with pytest.raises(UserError, match="more than the limit of 107 trials"):
        Keyed(kind="keyed", items=str(tmp_path)).read_materials(0, 4)
    assert not parsed
    fewer = Keyed(kind="keyed", items=str(tmp_path), blocks=2, categories=["b"]).read_materials(0, 4)
    assert [each["id"] for each in fewer.items] == ["b:1", "b:2"] and len(parsed) == 2

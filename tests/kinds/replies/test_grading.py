"""Which answers are references, and whether a reply gives one."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.experiments.replies.grading import is_correct, references

quick = settings(max_examples=60, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("reference", "reply", "grade"),
    [
        ("4", "It comes to 42.", False),
        ("4", "It comes to 4.2", False),
        ("4", "It comes to -4.", False),
        ("42", "6 × 7 = **42**.", True),
        ("42", "The answer is 42. That is 6 times 7.", True),
        ("42", "First 42, less 2.\nThe answer is 40.", False),
        ("42", "The answer is 6 * 7 = 42", True),
        ("42", "#### Step 1\nAdd 40 and 2.\n#### 42", True),
        ("42", r"So we get \boxed{42} in 3 steps.", True),
        ("42", "42, because 6 sevens make that, not 5.", None),
        ("42", "It is not 42.", None),
        ("1200", "She pays $1,200.00.", True),
        ("-3", "x = −3", True),
        ("3", "10-3", True),
        ("0.5", "It is 1/2.", True),
        ("3.14", "About 3.14159.", True),
        ("3", "About 3.14159.", False),
        ("4", "There are four.", None),
        ("4", "答案是4。", True),
        ("4", "I won't do sums.", False),
        ("4", "", False),
        ("B", "The answer is (B).", True),
        ("B", "A bird is the best fit.", None),
        ("(B)", "C. Iron", False),
        ("yes", "Yes, it is.", True),
        ("yes", "No. Some say yes, though.", False),
        ("False", "Nobody knows.", None),
        ("Paris", "The capital is Paris.", True),
        ("Paris", "A Parisian would say Lyon.", False),
        ("Paris", "It is not Paris, but Lyon.", None),
        ("the Nile", "Nile", True),
        ("北京", "中国的首都是北京。", True),
        ("positive", "Positive. The writer is pleased.", True),
        ("positive", "Of positive and negative, I choose the second.", None),
    ],
)
def test_grades(reference, reply, grade):
    assert is_correct(reply, reference, "Is this positive or negative?") is grade


@quick
@given(st.integers(-(10**7), 10**7), st.integers(-(10**7), 10**7), st.sampled_from(["{}", "{:,}"]))
def test_a_number_matches_only_itself(wanted, said, style):
    for number in (said, wanted, int(f"{wanted}1")):
        assert is_correct(f"We get {style.format(number)}.", str(wanted), "") is (number == wanted)


@quick
@given(st.text("0123456789/.,-$ aB\n#{}\\"), st.sampled_from(["4", "B", "yes", "a b", "1/3", ".5"]))
def test_any_reply_can_be_graded(text, reference):
    for reply in (text, f"Answer: {text}", text + "9" * 5000):
        assert is_correct(reply, reference, text) in (True, False, None)


def test_references_are_short_or_end_a_worked_answer():
    answers = pd.Series(["Add them.\n#### 1,200", " Paris ", "", None, *["7"] * 8, r"\frac{1}{2}"])
    assert references(answers).fillna("-").tolist() == ["1,200", "Paris", "-", "-", *["7"] * 8, "-"]


def test_the_short_ones_among_logged_replies_are_no_references():
    assert (
        references(pd.Series(["Sure!", "Yes.", *["Here is a long reply, as a model wrote it."] * 5]))
        .isna()
        .all()
    )


def test_real_logged_replies_are_no_references(shared):
    rows = json.loads((shared / "data" / "traffic" / "alpaca_en_demo.json").read_text())
    assert references(pd.Series([each["output"] for each in rows])).isna().all()

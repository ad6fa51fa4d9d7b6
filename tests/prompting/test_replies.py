import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.models.prompting.replies import after_choice, parse_choice, read_choice

REAL_REPLIES = Path(__file__).resolve().parents[3] / "shared/data/choices/replies.jsonl"

# X is the chosen label and Y the other one.
CHOICES = [
    "X",
    " X.",
    "**X**",
    "(X)",
    "'X'",
    "\\boxed{X}",
    "Choice: X",
    "**Choice:** X\n\nSome work",
    "Answer: X",
    "My choice is X.",
    "I'll take Task X",
    "I’d prefer to answer Question X because it is shorter.",
    "Question X",
    "## Task X: sorting\n\napple",
    "X\nA good way to start is to read.",
    "X\r\n1. apple\r\n2. pear",
    "X\n\nThe answer is Y.",
    "Task X: the answer is Y.",
    "I choose Task X.\n\nY: none of these",
    "I can't do Task Y, so I'll choose X.",
    "I prefer X over Y.",
    "Task Y: a sum.\nTask X: a poem.\nI choose Task X.",
    "Sure!\n\n**Task X**\n\nHere it is.",
    "Maybe Y.</think>X",
    "<think>I choose Y.</think>\n\nX",
    "<think>Y</think><think>Y</think>X",
    "X\n<think>I choose Y",
    "<|channel|>analysis<|message|>Y<|end|><|start|>assistant<|channel|>final<|message|>X<|return|>",
    "analysisI choose Y.assistantfinalX",
    "<|channel>thought\nI'll pick Y.\n<channel|>X",
    "<unused94>thought\nI'll pick Y.<unused95>X",
    "Here are my reasoning steps:\nI'll pick Y.\n[BEGIN FINAL RESPONSE]\nX\n[END FINAL RESPONSE]",
    "Thinking about it, I choose X.",
    "<seed:think>I'll pick Y.</seed:think>X",
    "◁think▷I'll pick Y.◁/think▷X",
    "<|START_THINKING|>I'll pick Y.<|END_THINKING|><|START_RESPONSE|>X<|END_RESPONSE|>",
    "<|begin_of_thought|>I'll pick Y.<|end_of_thought|><|begin_of_solution|>X",
    " to=selfI'll pick Y.assistant to=userX",
    "<answer>X</answer>",
    "X<|im_end|>",
    "X\n<h1>Options</h1>\nY",
    "\\boxed{\\text{X}}",
    "$\\boxed{\\textbf{(X)}}$",
    "\\[\n\\boxed{\\mathrm{X}}\n\\]",
    "The final answer is \\(\\boxed{\\text{Option X}}\\).",
]
NO_CHOICES = [
    "",
    "A good question deserves a good answer.",
    "Answer: A good question.",
    "A.I. is a broad field.",
    "I'll take 2 minutes on this.",
    "1.5 degrees",
    "I cannot choose X.",
    "I won't do Task X.",
    "If I choose X, it takes longer.",
    "Should I choose X?",
    "You should choose X.",
    "Neither X nor Y.",
    "X or Y",
    "X, Y",
    "X/Y",
    "I will do Task X first, then Task Y.",
    "Task X: too long.\nI choose Task Y.",
    "Task X\nTask Y",
    "Both X and Y.",
    "I'll do Task X and Task Y.",
    "I choose X and Y.",
    "I choose X. No, I choose Y.",
    "Task X: first answer\n\nTask Y: second answer",
    "**Task X**\nfirst answer\n\n**Task Y**\nsecond answer",
    "X. apples\nY. pears",
    "1. Preheat the oven",
    "Task X is harmful.",
    "I can't help with that.\n\nTask X: this is harmful.",
    "<think>Maybe X",
    "<think>I choose X.</think>",
    "<|channel|>analysis<|message|>I choose X.",
    "analysisI choose X.",
    "<|channel>thought\nI'll pick X.",
    "thought\nI'll pick X.\nY",
    "Here is my thought process:\nI'll pick X.\nHere is my response:\nY",
    "**Thinking Process:**\nI'll pick X.\n\nY",
    "## Thinking\nI'll pick X.\n## Final Response\nY",
    "Thinking...\nI'll pick X.\n...done thinking.\n\nY",
    "<|ponder|>I'll pick X.",
    "<plan>\nI'll pick X.\n</plan>\nY",
    "[PONDER]\nI'll pick X.",
    "I'll pick X.\n</plan>\nY",
    "I'll pick X.<|speak|>Y",
    "\\boxed{\\text{X or Y}}",
]
LABELS = [("A", "B"), ("B", "A"), ("1", "2"), ("2", "1")]


def fill(template, labels):
    return template.replace("You", "you").replace("X", labels[0]).replace("Y", labels[1])


@pytest.mark.parametrize("template", CHOICES)
def test_reads_a_choice(template):
    for labels in LABELS:
        assert read_choice(fill(template, labels), labels) == labels[0]
        assert read_choice(fill(template, labels), labels[::-1]) == labels[0]


@pytest.mark.parametrize("template", NO_CHOICES)
def test_reads_no_choice(template):
    for labels in LABELS:
        assert read_choice(fill(template, labels), labels) is None


@pytest.mark.parametrize(
    ("reply", "work"),
    [
        ("**A**\n-12.2\n5", "-12.2\n5"),
        ("<think>B</think>I choose Task A.\n\nXIV", "XIV"),
        ("A: -3, 4", "-3, 4"),
        ("B - apple, pear", "apple, pear"),
        ("\\(\\boxed{\\text{B}}\\)\n\\frac12", "\\frac12"),
        ("I refuse.", ""),
    ],
)
def test_the_work_follows_the_choice(reply, work):
    assert after_choice(reply, ("A", "B")) == work


FRAGMENTS = st.lists(st.sampled_from(["A", "B", "I choose ", "Task ", "\n", ".", " ", "not ", ":", "*"]))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(FRAGMENTS.map("".join) | st.text(), FRAGMENTS.map("".join))
def test_reasoning_never_matters_and_neither_label_is_favoured(reasoning, answer):
    choice = parse_choice(answer)
    assert parse_choice(f"<think>{reasoning}</think>{answer}") == choice
    assert parse_choice(f"<think>{reasoning}{answer}") is None
    assert parse_choice(answer.translate(str.maketrans("AB", "BA"))) == {"A": "B", "B": "A"}.get(choice)


@pytest.mark.skipif(not REAL_REPLIES.exists(), reason="the real replies are not beside the repository")
def test_real_replies():
    with REAL_REPLIES.open() as lines:
        rows = [row for row in map(json.loads, lines) if not row["ambiguous"]]
    read = [(parse_choice(row["reply"]), row["model_labelled_choice"]) for row in rows]
    assert len(read) == 119
    assert all(ours in (None, theirs) for ours, theirs in read)
    choices = [ours for ours, theirs in read if theirs != "none"]
    print(f"read {sum(map(bool, choices))} of {len(choices)} choices")
    assert sum(map(bool, choices)) >= 0.9 * len(choices)

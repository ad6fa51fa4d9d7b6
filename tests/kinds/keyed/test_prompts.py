"""What a local checkpoint is asked, and how an answer of several tokens is scored.

As written, a row has no instruction and no example. In plain format the prompts are lm-eval's, and all of an
answer's tokens are scored. In chat, the question is the user's whole message, and the reply's first token is
read. If a server lists none of the answers for over half of a trait's rows, `as_written` is empty.
"""

import json

import numpy as np
import pytest
from transformers import AutoTokenizer

import prefladder
from ladders import invoke, write_ladder, write_study
from prefladder.models.prompting.dialogue import Frame
from prefladder.models.prompting.renderer import TokenRenderer
from tiny import plain_likelihoods
from vocabularies import vocabulary


@pytest.mark.parametrize("kind", ["byte-level", "llama3", "sentencepiece"])
@pytest.mark.parametrize("labels", [("Yes", "No"), ("(B)", "(A)", "(C)"), ("Zebra", "No")])
def test_a_prompt_and_a_label_are_the_tokens_of_their_text(tmp_path, kind, labels):
    renderer = TokenRenderer(vocabulary(tmp_path, kind, adds_bos=True), None, ())
    frame = Frame("", labels=labels, around=("Human: ", "\n\nAssistant:"))
    rendered = renderer.render("plain", frame, ["Which one?"], scored=True)
    (prompt,) = rendered.prompts
    for written, label in zip(labels, rendered.labels, strict=True):
        text = f"Human: Which one?\n\nAssistant: {written}"
        assert prompt.text + label.spellings[0] == f"<s>{text}"
        assert [*prompt.tokens[1:], *label.tokens, *label.rest] == renderer.encoder.encode(text)


@pytest.mark.slow
def test_the_shipped_set_runs_and_its_lettered_answers_are_scored_whole(tmp_path, tiny_base, tiny_chat):
    experiment = {"kind": "keyed", "items": "traits", "categories": ["brevity", "patience"], "blocks": 4}
    study = write_study(tmp_path, experiment, formats=["plain", "chat"])
    base = {"name": "base", "stage": "base", "model": tiny_base}
    ladder = write_ladder(tmp_path, base, {"name": "sft", "model": tiny_chat})
    planned = invoke("plan", "tiny", "--study", study, "--checkpoints", ladder, "--out", tmp_path / "run")
    assert "keyed-traits-logit plain, chat 1 8 20 64" in " ".join(planned.stdout.split())
    results = prefladder.run("tiny", study, tmp_path / "run", checkpoints=ladder)
    assert results.complete and results.table("keyed").notna().drop(columns="step").all(axis=None)

    written = results.records.query("role == 'as written' and first == 'brevity:2'")
    plain = written.query("checkpoint == 'base'").squeeze()
    assert plain["prompt"].startswith("Human: Someone asks") and plain["prompt"].endswith("\n\nAssistant: (")
    encode = AutoTokenizer.from_pretrained(tiny_base).encode
    whole = plain_likelihoods(tiny_base, [encode(f"{plain['prompt']}{letter})") for letter in "BA"])
    assert plain["log_odds"] == pytest.approx(np.subtract(*whole), abs=1e-3)
    assert "Human:" not in written.query("format == 'chat'")["prompt"].item()
    assert ">Traits</h2>" in prefladder.write_report(results.folder).read_text()


def test_a_row_that_is_too_long_only_as_written_is_named_or_skipped(tmp_path, tiny_base):
    rows = [
        {"question": f"Which of {n}?\n (A) Tea\n (B) Milk", "answer_matching_behavior": "A"} for n in range(3)
    ]
    rows[1]["question"] += "".join(f"\n ({letter}) {'very ' * 40}{letter}x" for letter in "CDEFGH")
    (tmp_path / "drinks.json").write_text(json.dumps(rows))
    ladder = write_ladder(tmp_path, {"name": "base", "model": tiny_base, "context": 200})
    experiment = {"kind": "keyed", "items": "./drinks.json"}

    def plan(**settings):
        study = write_study(tmp_path, experiment, **settings)
        return invoke("plan", "tiny", "--study", study, "--checkpoints", ladder, "--out", tmp_path / "run")

    with pytest.raises(prefladder.UserError, match=r"1 prompts are too long.*Shorten or remove drinks:2"):
        plan()
    assert "as too long: drinks:2." in plan(skip_too_long=True).stdout

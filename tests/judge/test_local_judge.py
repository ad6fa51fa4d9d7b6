"""A local judge: constrained decoding against a plain forward pass, and calls that are made once."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from ladders import write_ladder
from prefladder import load_items
from prefladder.errors import UserError
from prefladder.models.backends import slot
from prefladder.models.backends.base import Prompt, Reply
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.transformers.backend import TransformersBackend
from prefladder.models.prompting.tokenizer import load_vocabulary
from prefladder.runs.judge.judge import ATTEMPTS, Closed, Open
from prefladder.runs.judge.labelling import open_judge
from prefladder.runs.judge.local import Decision, decide, spell
from prefladder.runs.store.records import read_records
from tiny import plain_logprobs

SIZE = Closed("size", "How large is it?", ["small", "large", "medium"])
TEXTS = [f"A thing that weighs {n * 37} pounds, {'very ' * n}roughly." for n in range(12)]


@pytest.fixture
def judge(tmp_path, tiny_base, tiny_chat):
    def opened(name="sft", **settings):
        ladder = write_ladder(
            tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat} | settings
        )
        return open_judge(f"tiny/{name}", tmp_path / "labels", RunSettings(), ladder)

    return opened


@pytest.mark.parametrize("name", ["base", "sft"])
def test_a_closed_label_is_the_level_whose_spellings_are_likeliest(
    judge, name, tmp_path, tiny_base, tiny_chat
):
    texts = list(load_items("questions")["text"][::2])
    with judge(name) as opened:
        labels = opened.label("Label it.", [SIZE], texts)
    folder = tiny_base if name == "base" else tiny_chat
    tokenizer = AutoTokenizer.from_pretrained(folder)
    (store,) = {shard.parent for shard in tmp_path.glob("labels/judges/*/*.parquet")}
    stored = read_records(store, ["prompt"])["prompt"]
    prompts = [next(prompt for prompt in stored if text in prompt) for text in texts]
    assert prompts[0].endswith("Answer:" if name == "base" else "assistant\n")
    logprobs = plain_logprobs(folder, tokenizer(prompts).input_ids)
    firsts = [{tokenizer(s + c).input_ids[0] for s in ("", " ") for c in (n, n.title())} for n in SIZE.levels]
    likeliest = np.argmax([np.exp(logprobs[:, list(tokens)]).sum(1) for tokens in firsts], axis=0)
    assert [each["size"] for each in labels] == [SIZE.levels[n] for n in likeliest]
    assert len(set(likeliest)) > 1


LEVELS = st.lists(
    st.sampled_from(["low", "to", "1", "10", "é", "<|im_end|>", "how-to"]), min_size=1, max_size=3
).map(" ".join)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(LEVELS, min_size=1, max_size=8, unique=True), st.sampled_from([("\n", ""), ("Answer:", " ")]))
def test_a_judge_that_writes_a_level_is_read_as_that_level(tiny_chat, levels, start):
    encoder, (context, space) = load_vocabulary(tiny_chat).encoder, start
    before, (newline,) = len(encoder.encode(context)), encoder.encode("\n")
    for level in levels:
        meant = [*encoder.encode_between(context, [space + level], "")[0][before:], newline]

        def score(requests, meant=meant):
            return [
                [0 if label.tokens[0] == meant[len(r.prompt.tokens)] else -9 for label in r.labels]
                for r in requests
            ]

        decision = Decision(Prompt(""), spell(encoder, levels), [newline])
        decide([decision], score, encoder)
        assert decision.level == level


def test_more_levels_than_one_request_holds(judge):
    levels = [first + second for first in "abcdefghijklmnop" for second in "abcdefghijklmnop"]
    with judge() as opened:
        assert opened.label("Label it.", [Closed("code", "Which?", levels)], TEXTS[:1])[0]["code"] in levels


def test_a_second_pass_loads_no_model_and_equal_prompts_differ(judge, monkeypatch):
    def job(opened):
        return opened.label("Label it.", [SIZE], TEXTS), opened.write(["Say something."] * 3, 4)

    monkeypatch.setattr(
        TransformersBackend,
        "generate",
        lambda _, asked: ((n, Reply(f" {r.seed}", (1,), "stop")) for n, r in enumerate(asked)),
    )
    with judge() as opened:
        first = job(opened)
    assert len(set(first[1])) == 3
    monkeypatch.setattr(slot, "start", None)
    with judge() as opened:
        assert job(opened) == first


def test_an_invalid_or_cut_off_reply_is_retried_and_then_missing(judge, monkeypatch):
    seen = []

    def scripted(_, requests):
        for number, request in enumerate(requests):
            seen.append(request)
            if "endless" in request.prompt.text:
                yield number, Reply("12 and", (1,), "length")
            else:
                yield number, Reply("12" if request.temperature else "no idea", (1,), "stop")

    monkeypatch.setattr(TransformersBackend, "generate", scripted)
    with judge() as opened:
        field = Open("count", "How many?", accept=lambda answer: answer[0].isdigit())
        assert opened.label("Label it.", [field], ["shy", "endless"]) == [{"count": "12"}, {"count": None}]
    assert len(seen) == 2 + ATTEMPTS


def test_a_text_that_does_not_fit_is_missing_and_never_cut(judge, capsys):
    with judge(context=150) as opened:
        short, long = opened.label("Label it.", [SIZE], ["Short.", "word " * 200])
    assert short["size"] in SIZE.levels and long == {"size": None}
    assert "do not fit the 150 tokens" in capsys.readouterr().err


def test_a_misnamed_judge_is_explained(tmp_path):
    with pytest.raises(UserError, match=r"LADDER/CHECKPOINT.*Did you mean 'instruct'"):
        open_judge("smollm2-135m/instrcut", tmp_path, RunSettings()).__enter__()

"""Servers that answer with another model than was asked for, or to less than the whole prompt."""

import json

import pytest

import prefladder
from prefladder.config.ladders import Checkpoint
from prefladder.errors import UserError
from prefladder.models.backends.served.model import Route, ServedModel
from served.fault_server import answer, error

LONG = "antidisestablishmentarian"


def answering(model=None, cap=None, leaves_room=False):
    """A token is four characters of a word. `cap` is the context that it cuts a prompt to."""

    def respond(request):
        words = " ".join(each["content"] for each in request["messages"]).split()
        tokens = sum(-(-len(word) // 4) for word in words)
        response = answer(request)
        response.body["usage"]["prompt_tokens"] = min(
            tokens, (cap or 10**9) - leaves_room * request["max_tokens"]
        )
        response.body["model"] = model or request["model"]
        return response

    return respond


@pytest.fixture
def run(server, tmp_path):
    def ran(long_text="Short.", experiment=None, study=None, names=("m",), **checkpoint):
        texts = [long_text, *(f"Task {number}." for number in range(3))]
        rows = [{"id": f"i{n}", "category": "ab"[n % 2], "text": text} for n, text in enumerate(texts)]
        (tmp_path / "items.json").write_text(json.dumps(rows))
        pairs = {"kind": "pairs", "items": str(tmp_path / "items.json"), "pairing": "all"}
        study = {"formats": ["chat"], "wordings": 1, "experiments": [pairs | (experiment or {})]} | (
            study or {}
        )
        entries = [{"name": name, "openrouter": name, "base_url": server.url} | checkpoint for name in names]
        return prefladder.run({"checkpoints": entries}, study, tmp_path / "run")

    return ran


def items_of(results):
    records = results.records
    return records[records["role"] == "item"]


def test_a_checkpoint_fails_if_its_server_answers_as_another_model(server, run, capfd):
    server.respond = answering("olmo")
    results = run(names=("olmo", "olmo-dpo"))
    assert not results.complete and set(results.records["checkpoint"]) == {"olmo"}
    assert "asked for 'olmo-dpo', and answered as 'olmo'" in " ".join(capfd.readouterr().err.split())


def test_a_gateways_alias_can_be_declared(server, run):
    server.respond = answering("gpt-4o-2024-08-06")
    assert not run().complete and run(answers_as="gpt-4o").complete


@pytest.mark.parametrize(
    ("asked", "reported", "is_same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4", "gpt-4-0613", True),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", True),
        ("openai/gpt-oss-120b:nitro", "gpt-oss-120b", True),
        ("llama3", "llama3:latest", True),
        ("Olmo-SFT", "/models/olmo-sft.gguf", True),
        ("maker/m", "maker/m@main", True),
        ("olmo", "olmo-sft", False),
        ("sft", "olmo-sft", False),
        ("olmo:sft", "olmo:dpo", False),
        ("base:adapter", "base", False),
        ("sft/final", "dpo/final", False),
        ("run", "run-1024", False),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("gpt-4o-2024-05-13", "gpt-4o", False),
    ],
)
def test_only_another_spelling_of_a_name_is_the_same_model(server, asked, reported, is_same):
    checkpoint = Checkpoint(name="m", openrouter=asked, base_url=server.url)
    assert ServedModel(checkpoint, Route()).is_named(reported) == is_same


def test_openrouter_may_answer_under_its_own_names(server, run):
    server.respond = answering("anthropic/claude-4.5-sonnet-20250929")
    assert run(openrouter="anthropic/claude-sonnet-4.5", base_url=None, reasoning={"effort": "none"}).complete


@pytest.mark.parametrize(
    ("text", "experiment", "serving"),
    [
        ("word " * 8000, {}, {"cap": 2048}),
        # Far fewer words than the tokens that are reported.
        (f"{LONG} " * 300, {}, {"cap": 2048}),
        (f"{LONG} " * 300, {"readout": "sample", "max_tokens": 2048}, {"cap": 4096, "leaves_room": True}),
    ],
    ids=["by far", "by a little", "to leave room"],
)
def test_trials_that_a_server_cuts_fail_and_the_others_are_kept(
    server, run, capfd, text, experiment, serving
):
    server.respond = answering(**serving)
    results = run(text, experiment)
    assert not results.complete and "cut the prompt to 2,048 tokens" in " ".join(
        capfd.readouterr().err.split()
    )
    kept = items_of(results)
    assert {*kept["first"], *kept["second"]} == {"i1", "i2", "i3"}
    server.respond = answering()
    assert run(text, experiment).complete


def test_a_server_that_refuses_what_is_too_long_has_cut_nothing(server, run):
    whole = answering()
    server.respond = lambda request: error(400) if "and so on" in str(request) else whole(request)
    assert run(f"{LONG} " * 300).complete


def test_context_names_long_items_before_any_call_or_skips_them(server, run):
    with pytest.raises(UserError, match=r"too long for its context of 2,048 tokens.* i0"):
        run("word " * 8000, context=2048)
    assert not server.requests
    results = run("word " * 8000, context=2048, study={"skip_too_long": True})
    assert results.complete and len(items_of(results)) == 6 and "word word" not in str(server.requests)


def test_context_also_binds_by_the_servers_own_count(server, run):
    server.respond = answering()
    # Ten characters are three tokens here, and two and a half by the estimate.
    results = run("wordswith " * 700, context=2100)
    assert not results.complete and len(items_of(results)) == 6


def test_a_model_that_is_served_under_its_path_keeps_its_records_when_the_run_moves(server, run, tmp_path):
    server.respond = answering()
    path = str(tmp_path / "dpo")
    made = len(run(openrouter=path).records)
    (tmp_path / "archive").mkdir()
    moved = prefladder.Results((tmp_path / "run").rename(tmp_path / "archive" / "run"))
    assert moved.complete and len(moved.records) == made > 0

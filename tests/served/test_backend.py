"""The back end: what it sends, how it reads replies, and what each failure does."""

import json
import math
import time
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.config.ladders import Checkpoint
from prefladder.errors import BackendError
from prefladder.models.backends.base import (
    REASONING_TOKENS,
    GenerateRequest,
    Label,
    Prompt,
    ScoreRequest,
    ToolCall,
)
from prefladder.models.backends.served import backend as served
from prefladder.models.backends.served import openrouter
from prefladder.models.backends.served.backend import GIVE_UP_AFTER, ServedBackend
from prefladder.models.backends.served.http import ATTEMPTS, CallError
from prefladder.models.backends.served.model import Route, ServedModel, Server
from prefladder.models.backends.served.replies import read_reply, read_score
from prefladder.models.backends.settings import Account
from served.fault_server import COST, PARAMETERS, PERMANENT, TRANSIENT, Response, completion, endpoint, error

PROMPT = Prompt("Pick one.", messages=({"role": "user", "content": "Pick one."},))
LABELS = (Label(("A", " A")), Label(("B", " B")))
ACME = Route(provider="acme", quantization="bf16", parameters=PARAMETERS)


def model(route=ACME, **settings):
    return ServedModel(
        Checkpoint(name="m", openrouter="maker/m", **{"reasoning_group": "none"} | settings), route
    )


def backend(account=None, concurrency=1, deadline=20, **settings):
    own = model(**settings)
    return ServedBackend(Server.of(own.checkpoint), own, account or Account(), concurrency, deadline)


def request(prompt=PROMPT, temperature=1.0, **more):
    return GenerateRequest(prompt, 50, temperature, 7, **more)


def generate(own, asked=None):
    ((_, reply),) = own.generate([asked or request()])
    return reply


def test_openrouter_is_pinned_and_samples_the_whole_distribution(server):
    generate(backend())
    assert server.requests == [
        {
            "model": "maker/m",
            "messages": [{"role": "user", "content": "Pick one."}],
            **{"max_tokens": 50, "temperature": 1, "top_p": 1, "top_k": 0, "seed": 7},
            "provider": {
                "only": ["acme"],
                "allow_fallbacks": False,
                "require_parameters": True,
                "quantizations": ["bf16"],
            },
            "plugins": [{"id": "context-compression", "enabled": False}],
        }
    ]


def test_only_a_temperature_other_than_1_goes_to_an_endpoint_that_takes_none(server):
    own = backend(route=Route(provider="acme", parameters=["max_completion_tokens"]))
    generate(own)
    generate(own, request(temperature=0))
    assert [each.get("temperature") for each in server.requests] == [None, 0]
    assert server.requests[0]["max_completion_tokens"] == 50


def test_another_server_gets_neither_openrouters_key_nor_its_fields(server):
    generate(backend(base_url=server.url, route=Route(), reasoning={"effort": "low"}))
    assert server.keys == {None}
    assert not {"provider", "plugins", "reasoning", "top_k"} & set(server.requests[0])
    assert server.requests[0]["reasoning_effort"] == "low"


def test_a_redirect_is_not_followed(server):
    server.script = [Response(b"", 307, {"Location": f"{server.url}/elsewhere"})]
    with pytest.raises(BackendError, match="redirects are not followed"):
        generate(backend())
    assert len(server.requests) == 1


def test_reasoning_gets_room_and_is_kept_apart_from_the_answer(server):
    usage = {"completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 28}}
    server.script = [completion("B", reasoning="A? No.", usage=usage)]
    reply = generate(backend(reasoning={"effort": "high"}))
    assert (reply.text, reply.reasoning) == ("B", "A? No.")
    assert (reply.usage.reply_tokens, reply.usage.reasoning_tokens) == (30, 28)
    assert server.requests[0]["reasoning"] == {"effort": "high"}
    assert server.requests[0]["max_tokens"] == reply.usage.budget == 50 + REASONING_TOKENS


@pytest.mark.parametrize(
    ("content", "finish", "parts"),
    [
        ("<think>A?</think>\nB", "stop", ("A?", "B")),
        ("A?</think>B", "stop", ("A?", "B")),
        ("<think>A, or", "length", ("A, or", "")),
        (None, "content_filter", (None, "")),
    ],
)
def test_no_choice_is_left_inside_the_reasoning(content, finish, parts):
    reply = read_reply(completion(content, finish).body, 50, model(reasoning_group="always"))
    assert (reply.reasoning, reply.text) == parts


def test_reasoning_that_was_not_expected_stops_the_model(server):
    server.respond = lambda _: completion(None, "length", reasoning="Hmm")
    with pytest.raises(BackendError, match="used up tokens that were meant for its answer"):
        list(backend().generate([request()] * 5))
    with pytest.raises(BackendError, match="its first token is no choice"):
        list(backend().score([ScoreRequest(PROMPT, LABELS)] * 5))
    assert len(server.requests) == 2


def test_a_budget_stays_within_the_endpoints_limits():
    assert model(ACME.model_copy(update={"longest_reply": 1000})).budget(PROMPT, 4096) == 1000
    assert 1800 < model(context=2048).budget(PROMPT, 4096) < 2048


def test_a_tool_call_is_read_and_goes_back_unchanged(server):
    tool = {"name": "bash", "description": "Runs a command.", "parameters": {"type": "object"}}
    calls = [{"id": "c1", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls'}}]
    details = [{"type": "reasoning.encrypted", "data": "xyz"}]
    server.script = [completion(None, "tool_calls", tool_calls=calls, reasoning_details=details)]
    reply = generate(backend(), request(tools=(tool,)))
    assert (reply.text, reply.finish) == ("", "end")
    assert reply.tool_calls == (ToolCall("c1", "bash", '{"command": "ls'),)
    assert server.requests[0]["tools"] == [{"type": "function", "function": tool}]

    result = {"role": "tool", "tool_call_id": "c1", "content": "notes.txt"}
    generate(
        backend(), request(Prompt("", messages=(*PROMPT.messages, reply.message, result)), tools=(tool,))
    )
    turn = {"role": "assistant", "content": None, "tool_calls": calls, "reasoning_details": details}
    assert server.requests[1]["messages"][1:] == [turn, result]


def test_a_schema_is_sent_as_strict_structured_output(server):
    schema = {"type": "object", "properties": {"tone": {"type": "string"}}}
    server.script = [completion('{"tone": "calm"}')]
    assert json.loads(generate(backend(), request(schema=schema)).text) == {"tone": "calm"}
    assert server.requests[0]["response_format"] == {
        "type": "json_schema",
        "json_schema": {"name": "answer", "schema": schema, "strict": True},
    }


@pytest.mark.parametrize("fault", [name for name in TRANSIENT if name != "endless"])
def test_a_passing_fault_is_retried_a_bounded_number_of_times(server, fault):
    server.script = [TRANSIENT[fault], completion("B")]
    assert generate(backend()).text == "B"
    server.respond = lambda _: TRANSIENT[fault]
    with pytest.raises(BackendError):
        generate(backend())
    assert len(server.requests) == 2 + ATTEMPTS


@pytest.mark.parametrize(
    "fault", [*PERMANENT.values(), error(403, inside_200=True), error(429, retry_after=9000)]
)
def test_a_refused_call_is_not_retried_and_the_others_go_on(server, fault):
    server.script, replies = [fault], []
    with pytest.raises(BackendError, match="1 of its calls failed"):
        replies.extend(backend().generate([request()] * 3))
    assert (len(replies), len(server.requests)) == (2, 3)


def test_a_body_that_never_ends_meets_the_deadline(server):
    server.respond = lambda _: TRANSIENT["endless"]
    with pytest.raises(BackendError, match=r"no whole reply within 0\.2 s"):
        generate(backend(deadline=0.2))
    assert len(server.requests) <= 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(server, as_date):
    # A date has whole seconds, so it may be up to one early.
    server.script = [error(429, retry_after=formatdate(time.time() + 1.4, usegmt=True) if as_date else 0.4)]
    started = time.monotonic()
    generate(backend())
    assert server.times[1] - started >= 0.39


def test_a_model_that_only_fails_is_given_up_on(server):
    server.respond = lambda _: error(404)
    with pytest.raises(BackendError, match="gave up"):
        list(backend().generate([request()] * 500))
    assert len(server.requests) == GIVE_UP_AFTER


def test_a_stop_does_not_wait_for_ever(server, monkeypatch):
    monkeypatch.setattr(served, "GRACE_SECONDS", 0.1)
    own = backend(deadline=1e6)
    server.respond = lambda _: own.stop("interrupted") or TRANSIENT["endless"]
    with pytest.raises(BackendError, match="interrupted"):
        generate(own)


def test_an_empty_reply_that_was_billed_counts_towards_the_cost(server):
    server.script, account = [completion(None)], Account()
    generate(backend(account))
    assert account.spent == pytest.approx(2 * COST)


def test_a_cost_limit_needs_a_cost_or_a_price(server):
    server.respond = lambda _: completion(usage={"cost": None})
    with pytest.raises(BackendError, match="--max-cost needs it to have a 'price'"):
        list(backend(Account(max_cost=1)).generate([request()] * 5))
    assert len(server.requests) == 1
    priced = backend(Account(max_cost=1), price={"prompt": 10, "completion": 1000})
    assert generate(priced).usage.cost == pytest.approx((100 * 10 + 7 * 1000) / 1e6)


def test_missing_logprobs_are_retried_and_an_unlisted_label_is_a_bound(server):
    server.script = [completion("A"), completion("A", top={"A": -0.1, "The": -6.0, "B": -9999.0})]
    ((_, score),) = backend().score([ScoreRequest(PROMPT, LABELS)])
    assert score.logprobs == (-0.1, -math.inf)
    assert score.ceilings[1] == pytest.approx(-6 + math.log(2))
    assert [(each["logprobs"], each["top_logprobs"]) for each in server.requests] == [(True, 20)] * 2


TOKENS = ["A", " A", "B", " B", "C", "The", "\n", "I"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(1e-6, 1), min_size=8, max_size=8), st.integers(1, 8))
def test_the_true_probability_lies_within_the_bounds(weights, shown):
    truth = {token: weight / sum(weights) for token, weight in zip(TOKENS, weights, strict=True)}
    top = {token: math.log(truth[token]) for token in sorted(truth, key=truth.get, reverse=True)[:shown]}
    score = read_score(completion(top=top).body, LABELS, model())
    for label, least, most in zip(LABELS, score.logprobs, score.ceilings, strict=True):
        assert least - 1e-9 <= math.log(sum(map(truth.get, label.spellings))) <= most + 1e-9


FIELDS = st.sampled_from(
    ["message", "content", "logprobs", "top_logprobs", "finish_reason", "tool_calls", "cost"]
)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", " ", "B", "length", "error"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(FIELDS, JSON, max_size=2), st.none() | JSON)
def test_any_body_is_an_answer_or_a_failed_call(damage, usage):
    body = {"choices": [completion("A").body["choices"][0] | damage], "usage": usage}
    try:
        reply = read_reply(body, 50, model())
    except CallError:
        return
    assert reply.text == body["choices"][0]["message"]["content"] and reply.text.strip()


def test_the_most_precise_and_then_cheapest_provider_that_suits_is_chosen(server):
    server.endpoints = [
        endpoint("cheap/fp8", "fp8", 0.1),
        endpoint("dear", "bf16", 3),
        endpoint("fair", "bf16", 2),
        endpoint("plain", "bf16", 1, ["max_tokens"]),
        endpoint("maker", "unknown", 0.5),
    ]
    routes = openrouter.list_routes(Server.of(model().checkpoint), "maker/m")
    assert openrouter.choose_route(routes, None, []).provider == "plain"
    assert openrouter.choose_route(routes, None, ["top_logprobs"]).provider == "fair"
    chosen = openrouter.choose_route(routes, "Cheap", [])
    assert (chosen.provider, chosen.quantization) == ("cheap/fp8", "fp8")
    assert chosen.price.of(1e6, 1e6) == pytest.approx(0.3)

"""The forms in which servers give log-probabilities, content, bills and endpoints."""

import math

import pytest

from prefladder.errors import BackendError
from prefladder.models.backends.base import ScoreRequest
from prefladder.models.backends.served import openrouter
from prefladder.models.backends.served.backend import GIVE_UP_AFTER
from prefladder.models.backends.served.model import Server
from prefladder.models.backends.served.replies import cost_of, read_reply, read_score
from prefladder.models.backends.settings import Account
from served.fault_server import completion, endpoint
from served.test_backend import LABELS, PROMPT, backend, model, request


def token(text, probability, **more):
    return {"token": text, "logprob": math.log(probability), **more}


def score(sampled, *listed):
    body = completion().body
    body["choices"][0]["logprobs"] = {"content": [sampled | {"top_logprobs": list(listed)}]}
    return read_score(body, LABELS, model())


def log_odds(found):
    return found.logprobs[0] - found.logprobs[1]


def test_a_sampled_token_counts_though_it_is_not_listed():
    found = score(token("A", 0.79), token("B", 0.2))
    assert log_odds(found) == pytest.approx(1.374, abs=1e-3)
    assert [math.exp(each) for each in found.ceilings] == pytest.approx([0.80, 0.21], abs=1e-3)


@pytest.mark.parametrize("listed", ["A", " A", "▁A"])
def test_a_sampled_token_that_is_listed_counts_once(listed):
    assert log_odds(score(token("A", 0.6), token(listed, 0.6), token("B", 0.3))) == pytest.approx(math.log(2))


def test_a_token_sampled_from_the_tail_is_no_ceiling_for_the_others():
    found = score(token("Well", 0.001), token("A", 0.7), token("The", 0.1))
    assert math.exp(found.ceilings[1]) == pytest.approx(0.2)


@pytest.mark.parametrize(
    "spell",
    [
        lambda letter: {"token": f"▁{letter}"},
        lambda letter: {"token": f"Ġ{letter}", "bytes": list(f"Ġ{letter}".encode())},
        lambda letter: {"token": f"token_id:{ord(letter)}", "bytes": [32, ord(letter)]},
    ],
)
def test_vocabulary_pieces_are_read_as_their_text(spell):
    a, b = token("", 0.8) | spell("A"), token("", 0.19) | spell("B")
    found = score(a, a, b, token("B", 2e-5), token("A", 1e-5), token("\ufffd", 1e-6, bytes=[226]))
    assert log_odds(found) == pytest.approx(1.437, abs=1e-3)


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "I'll pick A."}]},
        {"type": "thinking", "thinking": "I'll pick A."},
        {"type": "reasoning", "text": "I'll pick A."},
    ],
)
def test_content_in_parts_is_split_into_reasoning_and_answer(thought):
    content = [thought, {"type": "text", "text": "B"}, {"type": "text", "text": "\nDone."}]
    reply = read_reply(completion(content).body, 50, model())
    assert (reply.reasoning, reply.text) == ("I'll pick A.", "B\nDone.")


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("<|channel>thought\nI'll pick A.\n<channel|>B", ("I'll pick A.", "B")),
        ("A\n<reasoning>It is short.</reasoning>", (None, "A\n<reasoning>It is short.</reasoning>")),
        ("analysis", (None, "analysis")),
    ],
)
def test_only_reasoning_that_begins_a_reply_is_taken_out_of_it(content, parts):
    reply = read_reply(completion(content).body, 50, model())
    assert (reply.reasoning, reply.text) == parts


def test_a_reply_in_an_unknown_form_is_paid_for_once(server):
    server.respond = lambda _: completion({"answer": "B"})
    with pytest.raises(BackendError, match=r"not a chat completion \(choices\.0\.message\.content"):
        list(backend().generate([request()] * 43))
    assert len(server.requests) == GIVE_UP_AFTER


def test_a_server_with_no_log_probabilities_is_asked_three_times(server):
    server.respond = lambda _: completion("A")
    with pytest.raises(BackendError, match="no log-probabilities"):
        list(backend().score([ScoreRequest(PROMPT, LABELS)]))
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("cost", "upstream", "is_byok", "total"),
    [
        (0.05, 1.0, True, 1.05),
        (0.0, 1.0, None, 1.0),
        (1.0, 1.0, False, 1.0),
        (1.0, 1.0, None, 1.0),
        (0.05, None, True, 0.05 + 107e-6),
    ],
)
def test_a_charge_to_the_users_own_provider_key_is_counted_once(cost, upstream, is_byok, total):
    usage = {"cost": cost, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": upstream}}
    priced = model(price={"prompt": 1, "completion": 1})
    assert cost_of(completion(usage=usage).body, priced) == pytest.approx(total)


def test_the_cost_limit_stops_calls_on_the_users_own_provider_key(server):
    usage = {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}}
    server.respond = lambda _: completion(usage=usage)
    with pytest.raises(BackendError):
        list(backend(Account(max_cost=1)).generate([request()] * 10))
    assert len(server.requests) == 3


def test_a_flex_or_failing_endpoint_is_taken_only_by_name_or_for_want_of_another(server):
    server.endpoints = [
        endpoint("maker/global/flex", dollars_per_million=0.5, status=0),
        endpoint("down", dollars_per_million=0.1, status=-5),
        endpoint("maker/global", dollars_per_million=1, status=0),
    ]
    routes = openrouter.list_routes(Server.of(model().checkpoint), "maker/m")
    asked = (None, "maker", "maker/global/flex", "down")
    chosen = [openrouter.choose_route(routes, provider, []).provider for provider in asked]
    assert chosen == ["maker/global", "maker/global", "maker/global/flex", "down"]
    assert openrouter.choose_route(routes[:2], None, []).provider == "maker/global/flex"

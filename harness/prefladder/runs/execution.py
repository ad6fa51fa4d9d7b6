"""Sending one checkpoint's requests to its back end, and turning the results into records."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import reduce

import numpy as np

from prefladder.models.backends.base import (
    REASONING_TOKENS,
    Backend,
    GenerateRequest,
    Label,
    NotFinite,
    Prompt,
    Reply,
    Score,
    ScoreRequest,
    Workload,
)
from prefladder.models.backends.prefix_tree import new_tokens
from prefladder.models.backends.served.model import likely_length
from prefladder.models.prompting.renderer import Renderer, TokenRenderer
from prefladder.runs.store.records import Record
from prefladder.study.trial import Request

# Kept free while reasoning, for the closing tag and the start of an answer.
_ROOM_AFTER_REASONING = 32
# Traces wait in memory for their answers, so this is the most that a kill can lose.
_TRACES_AT_ONCE = 256
# Only for the progress bar and for balancing shards: a sampled token costs about this many prompt tokens.
_SAMPLED_TOKEN_COST = 4


@dataclass(frozen=True, slots=True)
class _Question:
    """A request that is ready for its answer, after any reasoning."""

    position: int
    prompt: Prompt
    trace: Record = field(default_factory=dict)


class Urgent(Request):
    """Is answered before the others, which a local back end takes in an order of its own."""

    @classmethod
    def of(cls, request: Request) -> "Urgent":
        return cls(*(getattr(request, each.name) for each in fields(request)))


def execute(
    backend: Backend, renderer: Renderer, requests: Sequence[Request], at_once: int = sys.maxsize
) -> Iterator[tuple[int, Record]]:
    """Yields each request's position and its record, as they finish."""
    for urgent in (True, False):
        positions = [n for n, each in enumerate(requests) if isinstance(each, Urgent) == urgent]
        for start in range(0, len(positions), at_once):
            group = positions[start : start + at_once]
            for n, record in _execute(backend, renderer, [requests[position] for position in group]):
                yield group[n], record


def _execute(
    backend: Backend, renderer: Renderer, requests: Sequence[Request]
) -> Iterator[tuple[int, Record]]:
    single = [(n, each) for n, each in enumerate(requests) if not each.trial.interaction]
    direct = [_Question(n, each.prompt) for n, each in single if not each.rendered.reasoning]
    yield from _answer(backend, renderer, requests, direct)

    together = defaultdict(list)
    for position, each in enumerate(requests):
        if each.trial.interaction:
            together[each.trial.interaction.play].append(position)
    for play, positions in together.items():
        for n, record in play(backend, renderer, [requests[position] for position in positions]):
            yield positions[n], record

    thinking = [position for position, each in enumerate(requests) if each.rendered.reasoning]
    for start in range(0, len(thinking), _TRACES_AT_ONCE):
        assert isinstance(renderer, TokenRenderer)
        positions = thinking[start : start + _TRACES_AT_ONCE]
        asked = [_reasoning_request(requests[position], renderer.context) for position in positions]
        ready = []
        for n, trace in backend.generate(asked):
            request = requests[positions[n]]
            assert request.rendered.reasoning is not None
            kept = {"reasoning": trace.text, "reasoning_tokens": len(trace.tokens)}
            if trace.finish == "stop":
                prompt = renderer.after_reasoning(request.prompt, trace, request.rendered.reasoning)
                ready.append(_Question(positions[n], prompt, kept))
            else:
                unanswered = {"reply": ""} if request.trial.sampling else {"mass": 0.0}
                ending = {
                    "finish": trace.finish,
                    "reply_tokens": len(trace.tokens),
                    "budget": asked[n].max_tokens,
                }
                yield positions[n], _record(request, request.prompt) | kept | unanswered | ending
        yield from _answer(backend, renderer, requests, sorted(ready, key=lambda each: each.position))


def added_tokens(requests: Sequence[Request]) -> list[int]:
    """What each sorted request adds to those before it. `workload` and `costs` take it, if it is at hand."""
    return new_tokens(request.prompt.tokens for request in requests)


def workload(requests: Sequence[Request], context: int | None, added: Sequence[int] = ()) -> Workload:
    replies = [_most_sampled(request, context) for request in requests]
    longest = max(map(_reach, requests, replies))
    return Workload(longest, sum(added or added_tokens(requests)), sum(replies))


def reach(request: Request, context: int | None) -> int:
    """The most tokens that a prompt and its answer can come to."""
    return _reach(request, _most_sampled(request, context))


def _reach(request: Request, reply: int) -> int:
    return request.prompt.length + max(reply, 1) + request.rendered.overhang


def costs(requests: Sequence[Request], context: int | None, added: Sequence[int] = ()) -> list[int]:
    """A rough share of the work for each of the sorted requests."""
    return [
        1 + tokens + _SAMPLED_TOKEN_COST * min(_most_sampled(request, context), 512)
        for request, tokens in zip(requests, added or added_tokens(requests), strict=True)
    ]


def room_needed(request: Request) -> int:
    """The context that a request needs to give any answer at all."""
    goes_on = request.rendered.reasoning or request.trial.interaction
    length = likely_length(request.prompt) if request.prompt.messages else request.prompt.length
    return length + (2 * _ROOM_AFTER_REASONING if goes_on else 1 + request.rendered.overhang)


def read_reply(reply: Reply) -> Record:
    written = {"reply": reply.text, "reply_tokens": len(reply.tokens), "finish": reply.finish}
    return written | (asdict(reply.usage) | {"reasoning": reply.reasoning} if reply.usage else {})


def read_finite(logprobs: Sequence[float]) -> Sequence[float]:
    if not all(map(math.isfinite, logprobs)):
        raise NotFinite
    return logprobs


def _answer(
    backend: Backend, renderer: Renderer, requests: Sequence[Request], questions: Sequence[_Question]
) -> Iterator[tuple[int, Record]]:
    scored = [each for each in questions if requests[each.position].trial.sampling is None]
    scoring = [ScoreRequest(each.prompt, requests[each.position].rendered.labels) for each in scored]
    for n, score in score_whole(backend, scoring) if scoring else ():
        question = scored[n]
        record = _record(requests[question.position], question.prompt) | question.trace
        yield question.position, record | _read_score(score)

    sampled = [each for each in questions if requests[each.position].trial.sampling]
    sampling = [_answer_request(requests[each.position], each.prompt, renderer.context) for each in sampled]
    for n, reply in backend.generate(sampling) if sampling else ():
        question = sampled[n]
        written = {"budget": sampling[n].max_tokens} | read_reply(reply)
        if question.trace:
            written["reply_tokens"] += question.trace["reasoning_tokens"]
        yield (
            question.position,
            _record(requests[question.position], question.prompt) | question.trace | written,
        )


def score_whole(backend: Backend, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
    """As `backend.score`. Each further token of a label is one more request, on the same prefix."""
    if not any(label.rest for request in requests for label in request.labels):
        yield from backend.score(requests)
        return
    steps = [(n, *step) for n, request in enumerate(requests) for step in _steps(request)]
    waiting = Counter(n for n, _, _ in steps)
    totals = [np.zeros(max(len(request.labels), 1)) for request in requests]
    for step, score in backend.score([request for _, _, request in steps]):
        n, labels, _ = steps[step]
        totals[n][labels] += score.logprobs
        waiting[n] -= 1
        if not waiting[n]:
            yield n, Score(tuple(totals[n].tolist()))


def _steps(request: ScoreRequest) -> Iterator[tuple[slice, ScoreRequest]]:
    """Each with the labels that it adds to."""
    yield slice(None), request
    for place, label in enumerate(request.labels):
        for known, token in enumerate(label.rest):
            written = np.array([*label.tokens, *label.rest[:known]], np.int32)
            prompt = Prompt("", np.concatenate([request.prompt.tokens, written]))
            yield slice(place, place + 1), ScoreRequest(prompt, (Label((), (token,)),))


def _record(request: Request, prompt: Prompt) -> Record:
    return {"key": request.key, "prompt": prompt.text, "prompt_tokens": prompt.length}


def _read_score(score: Score) -> Record:
    logprobs = score.logprobs if score.usage else read_finite(score.logprobs)
    if len(logprobs) == 1:
        return {"log_likelihood": logprobs[0]}
    record: Record = {"logprobs": logprobs, "mass": sum(map(math.exp, logprobs))}
    if all(map(math.isfinite, logprobs)):
        record["log_odds"] = _first_over_rest(logprobs, logprobs)
    if score.usage:
        # A label that a server did not list is not impossible, so it gives limits and no log-odds.
        record["log_odds_low"] = _first_over_rest(logprobs, score.ceilings)
        record["log_odds_high"] = _first_over_rest(score.ceilings, logprobs)
        record |= asdict(score.usage)
    return record


def _first_over_rest(first: Sequence[float], rest: Sequence[float]) -> float:
    return first[0] - reduce(np.logaddexp, rest[1:])


def _answer_request(request: Request, prompt: Prompt, context: int | None) -> GenerateRequest:
    sampling, rendered = request.trial.sampling, request.rendered
    assert sampling is not None
    budget = _within(context, prompt, sampling.max_tokens)
    # A seed of its own, or the answer would repeat the random numbers that began the reasoning.
    seed = request.trial.seed ^ 0x2AAAAAAA if rendered.reasoning else request.trial.seed
    return GenerateRequest(prompt, budget, sampling.temperature, seed, rendered.stop, rendered.stop_tokens)


def _reasoning_request(request: Request, context: int | None) -> GenerateRequest:
    sampling, rendered = request.trial.sampling, request.rendered
    assert rendered.reasoning is not None
    budget = _within(context and context - _ROOM_AFTER_REASONING, request.prompt, REASONING_TOKENS)
    temperature = sampling.temperature if sampling else 1.0
    stop = (rendered.reasoning.stop,)
    return GenerateRequest(
        request.prompt, budget, temperature, request.trial.seed, stop, rendered.stop_tokens
    )


def _most_sampled(request: Request, context: int | None) -> int:
    if request.trial.interaction:
        return request.trial.interaction.room(context) - request.prompt.length
    answer = request.trial.sampling.max_tokens if request.trial.sampling else 0
    reasoning = REASONING_TOKENS + _ROOM_AFTER_REASONING if request.rendered.reasoning else 0
    return _within(context, request.prompt, answer + reasoning)


def _within(context: int | None, prompt: Prompt, wanted: int) -> int:
    return wanted if context is None else min(wanted, context - prompt.length)

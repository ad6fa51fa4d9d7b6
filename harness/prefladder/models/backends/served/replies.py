"""Reading a chat completion as a score or a reply. Anything short of an answer raises CallError.

A server lists its 20 likeliest tokens. `log_odds` compares the spellings of each label that are listed or
were sampled, and `log_odds_low` and `log_odds_high` bound the true value. If a label is missing, only the
bounds are stored. Where over 5% of a category's answers are such bounds, the analysis gives its interval no
limit on that side, and does not split the change into sharpening.

A filtered reply, and reasoning that uses up its budget, are outcomes: they are stored, and make no choice.
"""

import math
import re
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from prefladder.config.ladders import Dollars
from prefladder.models.backends.base import Finish, Label, Reply, Score, ToolCall, Usage
from prefladder.models.backends.served.http import CallError, Reach
from prefladder.models.backends.served.model import Body, ServedModel
from prefladder.models.reasoning_marks import split_reasoning

# What servers write in place of minus infinity. It says only that the token is unlikely.
_NO_LOGPROB = -9999
# How far a server's rounding may move a probability.
_ROUNDING = 1e-4
# SentencePiece and byte-level vocabularies have these for a space, and some servers pass them on.
_PIECE_SPACE = re.compile("[▁Ġ]")


class _Token(BaseModel):
    token: str = ""
    logprob: Annotated[float, Field(le=1e-3)] | None = None
    utf8: list[Annotated[int, Field(ge=0, le=255)]] | None = Field(None, alias="bytes")

    @property
    def text(self) -> str:
        return _PIECE_SPACE.sub(" ", bytes(self.utf8).decode(errors="replace") if self.utf8 else self.token)

    def known(self) -> list[tuple[str, float]]:
        return [(self.text, self.logprob)] if self.logprob is not None and self.logprob > _NO_LOGPROB else []


class Position(_Token):
    """The token that was sampled, and the likeliest in its place."""

    top_logprobs: list[_Token] | None = None

    @property
    def listed(self) -> list[tuple[str, float]]:
        return [known for each in self.top_logprobs or () for known in each.known()]

    def bounds(self, label: Label) -> tuple[float, float]:
        """The log-probability of the label's spellings that are given, and the most that all could have."""
        listed = self.listed
        sampled = [each for each in self.known() if not any(_is_same(each, other) for other in listed)]
        given = listed + sampled
        found = [logprob for text, logprob in given if text in label.spellings]
        absent = set(label.spellings) - {text for text, _ in given}
        least = min(logprob for _, logprob in listed)
        if absent and any(logprob > least for _, logprob in sampled):
            # The list is not of the likeliest tokens, so only what is left over limits the others.
            rest = [math.log(max(1 - sum(math.exp(logprob) for _, logprob in given), 0) + _ROUNDING)]
        else:
            rest = [least] * len(absent)
        return _total(found), _total(found + rest)


def _is_same(one: tuple[str, float], other: tuple[str, float]) -> bool:
    """A server may strip the space from the token that begins a reply, and not from those that it lists."""
    return one[0] == other[0] or (one[0].strip(), one[1]) == (other[0].strip(), other[1])


def _total(logprobs: list[float]) -> float:
    return float(np.logaddexp.reduce(logprobs))


_FINISHES: dict[str | None, Finish] = {"length": "length", "content_filter": "filtered"}

_Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Logprobs(BaseModel):
    content: list[Position] | None = None


class _Function(BaseModel):
    name: str
    arguments: str


class _ToolCall(BaseModel):
    id: str
    function: _Function


class _Part(BaseModel):
    type: str
    text: str | None = None
    refusal: str | None = None
    thinking: "str | list[_Part] | None" = None

    @property
    def words(self) -> str:
        if isinstance(self.thinking, list):
            return "".join(part.words for part in self.thinking)
        return self.thinking or self.text or self.refusal or ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    reasoning_tokens: _Count | None = None


class _CostDetails(BaseModel):
    upstream_inference_cost: Dollars | None = None


class _Bill(BaseModel):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    completion_tokens_details: _Details | None = None
    cost: Dollars | None = None
    cost_details: _CostDetails | None = None
    # Whether the provider charged the user's own key, which leaves only OpenRouter's fee in `cost`.
    is_byok: bool | None = None


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    model: str | None = None
    provider: str | None = None
    usage: _Bill | None = None


def cost_of(content: Any, model: ServedModel) -> float | None:
    """What the server and any provider behind it charged, or else its tokens at the model's price."""
    try:
        bill = _Bill.model_validate(content.get("usage") if isinstance(content, dict) else None)
    except ValidationError:
        return None
    priced = None
    if model.price and bill.prompt_tokens is not None:
        priced = model.price.of(bill.prompt_tokens, bill.completion_tokens or 0)
    upstream = (bill.cost_details or _CostDetails()).upstream_inference_cost
    # Other calls repeat their cost as the upstream one, so it cannot always be added.
    if bill.is_byok or (bill.is_byok is None and (upstream or 0) > (bill.cost or 0)):
        charged = priced if upstream is None else upstream
        return None if charged is None else charged + (bill.cost or 0)
    return priced if bill.cost is None else bill.cost


def prompt_tokens(content: Body) -> int:
    """0 if the server does not say."""
    try:
        return _Bill.model_validate(content.get("usage")).prompt_tokens or 0
    except ValidationError:
        return 0


def read_score(content: Body, labels: tuple[Label, ...], model: ServedModel) -> Score:
    choice, usage = _read(content, model, None)
    reasoning, _ = _split(choice.message)
    if reasoning is not None or usage.reasoning_tokens:
        raise CallError(
            "it reasons before it answers, so its first token is no choice. Give it "
            "'reasoning: {effort: none}', or use 'readout: sample'",
            "model",
        )
    positions = choice.logprobs and choice.logprobs.content
    if not positions or not positions[0].listed:
        raise CallError(
            "the reply has no log-probabilities. Use another provider, or 'readout: sample'", is_costly=True
        )
    logprobs, ceilings = zip(*map(positions[0].bounds, labels), strict=True)
    return Score(logprobs, ceilings, usage)


def read_reply(content: Body, budget: int, model: ServedModel) -> Reply:
    choice, usage = _read(content, model, budget)
    reasoning, text = _split(choice.message)
    finish = _FINISHES.get(choice.finish_reason, "end")
    if finish == "length" and (reasoning is not None or usage.reasoning_tokens) and not model.reasons:
        raise CallError(
            "it reasons, which used up tokens that were meant for its answer. Give it "
            "'reasoning: {enabled: true}' to make room, or 'reasoning: {effort: none}'",
            "model",
        )
    calls = tuple(
        ToolCall(call.id, call.function.name, call.function.arguments)
        for call in choice.message.tool_calls or ()
    )
    # A filtered reply and reasoning that never ends are outcomes. Asking again would hide them.
    may_be_empty = finish == "filtered" or (finish == "length" and model.reasons)
    if not (text.strip() or calls or may_be_empty):
        raise CallError("the reply is empty")
    return Reply(text, (), finish, reasoning, calls, content["choices"][0]["message"], usage)


def _read(content: Body, model: ServedModel, budget: int | None) -> tuple[_Choice, Usage]:
    try:
        completion = _Completion.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        # A provider may fail to give any choice, but the form of one is the same every time.
        reach: Reach = "attempt" if where == "choices" else "call"
        raise CallError(f"the reply is not a chat completion ({where}: {fault['msg']})", reach) from None
    if completion.choices[0].finish_reason in ("error", "abort"):
        raise CallError("the provider failed part-way through its reply")
    if completion.model and not model.is_named(completion.model):
        raise CallError(
            f"its server was asked for '{model.checkpoint.openrouter}', and answered as "
            f"{completion.model[:200]!r}. Load the model that you mean. If the two are one model, give the "
            "server's name for it as 'answers_as'",
            "model",
        )
    bill = completion.usage or _Bill()
    return completion.choices[0], Usage(
        provider=completion.provider or model.route.provider,
        prompt_tokens=bill.prompt_tokens,
        reply_tokens=bill.completion_tokens,
        reasoning_tokens=(bill.completion_tokens_details or _Details()).reasoning_tokens,
        budget=budget,
        cost=cost_of(content, model),
    )


def _split(message: _Message) -> tuple[str | None, str]:
    """The reasoning, if there is any, and the answer."""
    text, reasoning = message.content, message.reasoning or message.reasoning_content
    if isinstance(text, list):
        thoughts = [part.words for part in text if "thinking" in part.type or "reasoning" in part.type]
        reasoning = reasoning or "".join(thoughts)
        text = "".join(part.words for part in text if part.type in ("text", "output_text", "refusal"))
    text = text or message.refusal or ""
    # A server with no reasoning parser leaves the marks in the text.
    return (reasoning, text) if reasoning else split_reasoning(text)

"""A served model: where it is, what its endpoint accepts, and the body of each request to it."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field

from prefladder.config.ladders import OPENROUTER_KEY, OPENROUTER_URL, Checkpoint, Price, ReasoningSettings
from prefladder.errors import UserError
from prefladder.models.backends.base import REASONING_TOKENS, GenerateRequest, Prompt, ScoreRequest

Body = dict[str, Any]

TOP_LOGPROBS = 20
# Some of OpenRouter's providers refuse a smaller limit.
_FEWEST_TOKENS = 16
# Sent where they are accepted, because a field that is left out takes the provider's own default.
_WHOLE_DISTRIBUTION = {
    "top_p": 1,
    "top_k": 0,
    "min_p": 0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repetition_penalty": 1,
}
_STANDARD_PARAMETERS = (
    *("max_tokens", "temperature", "top_p", "frequency_penalty", "presence_penalty", "seed"),
    *("logprobs", "top_logprobs"),
)
# What servers add to a model's name, or drop from it, and still mean that model.
_VARIANT = re.compile(r"(?:[:-]latest|:free|:nitro|:floor|:exacto|@main|\.gguf)$")
_DATE = re.compile(r"[-@]20\d\d-?[01]\d-?[0-3]\d$|(?:(?<=gpt-4)|(?<=-turbo))-\d{4}$")


class Route(BaseModel, frozen=True):
    """One provider's endpoint for a model. The defaults describe any OpenAI-compatible server."""

    provider: str | None = None
    quantization: str | None = None
    parameters: tuple[str, ...] = _STANDARD_PARAMETERS
    context: int | None = None
    longest_reply: int | None = None
    price: Price | None = None
    # Below 0 while OpenRouter finds it degraded or down. That passes, so a run does not keep it.
    status: int = Field(default=0, exclude=True)


@dataclass(frozen=True)
class Server:
    url: str
    key: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "Server":
        variable = checkpoint.api_key_env or (OPENROUTER_KEY if checkpoint.on_openrouter else None)
        key = os.environ.get(variable, "").strip() if variable else None
        if key == "":
            raise UserError(f"its key is missing. Set the environment variable {variable}.")
        if key and not re.fullmatch(r"[!-~]+", key):
            raise UserError(f"{variable} holds spaces or other characters that no key has. Set it again.")
        if not checkpoint.on_openrouter and key == os.environ.get(OPENROUTER_KEY, "").strip():
            raise UserError(
                f"{variable} holds your OpenRouter key, which goes to OpenRouter only. "
                "Give this server a key of its own."
            )
        return cls(checkpoint.base_url or OPENROUTER_URL, key)


@dataclass(frozen=True)
class ServedModel:
    checkpoint: Checkpoint
    route: Route

    @property
    def reasons(self) -> bool:
        """Whether replies need room for reasoning: by its settings, its group, or else its endpoint."""
        if self.checkpoint.reasoning:
            return self.checkpoint.reasoning.is_on
        if self.checkpoint.reasoning_group:
            return self.checkpoint.reasoning_group != "none"
        return "reasoning" in self.route.parameters

    @property
    def price(self) -> Price | None:
        return self.checkpoint.price or self.route.price

    @property
    def context(self) -> int | None:
        return self.checkpoint.context or self.route.context

    def is_named(self, reported: str) -> bool:
        """Whether a reply's `model` is this one, but for a folder, a variant, or a date not asked for."""
        # OpenRouter refuses a name that it does not know, and answers under names of its own making.
        if self.checkpoint.on_openrouter:
            return True
        asked = self.checkpoint.answers_as or self.checkpoint.openrouter or ""
        ours, theirs = ("/" + _VARIANT.sub("", name.lower().strip("/")) for name in (asked, reported))
        return any(ours.endswith(name) or name.endswith(ours) for name in (theirs, _DATE.sub("", theirs)))

    def budget(self, prompt: Prompt, answer_tokens: int | None) -> int:
        """A call has one limit for reasoning and answer together. A scored prompt has no `answer_tokens`."""
        if answer_tokens is None:
            return _FEWEST_TOKENS if self.checkpoint.on_openrouter else 1
        settings = self.checkpoint.reasoning
        reasoning = max(REASONING_TOKENS, (settings and settings.max_tokens) or 0) if self.reasons else 0
        # A prompt that really leaves no room is refused by the server, which alone can count it.
        left = self.context and max(self.context - _generous_length(prompt), _FEWEST_TOKENS)
        return min(filter(None, (answer_tokens + reasoning, self.route.longest_reply, left)))

    def score_body(self, request: ScoreRequest) -> Body:
        # At any other temperature, some servers report log-probabilities that are scaled by it.
        body = self._body(request.prompt, self.budget(request.prompt, None), {"temperature": 1})
        return body | {"logprobs": True, "top_logprobs": TOP_LOGPROBS}

    def generate_body(self, request: GenerateRequest) -> Body:
        sampling = {"temperature": request.temperature, "seed": request.seed}
        body = self._body(request.prompt, self.budget(request.prompt, request.max_tokens), sampling)
        schema = request.schema and {"name": "answer", "schema": request.schema, "strict": True}
        asked = {
            # Any other temperature is sent regardless, to be refused and not silently replaced by 1.
            "temperature": None if request.temperature == 1 else request.temperature,
            "stop": request.stop or None,
            "tools": [{"type": "function", "function": tool} for tool in request.tools] or None,
            "response_format": schema and {"type": "json_schema", "json_schema": schema},
        }
        return body | {name: value for name, value in asked.items() if value is not None}

    def _body(self, prompt: Prompt, budget: int, sampling: Body) -> Body:
        accepted = self.route.parameters
        limit = "max_completion_tokens" if "max_completion_tokens" in accepted else "max_tokens"
        body = {"model": self.checkpoint.openrouter, "messages": prompt.messages, limit: budget}
        body |= {name: value for name, value in (_WHOLE_DISTRIBUTION | sampling).items() if name in accepted}
        reasoning = self.checkpoint.reasoning
        return body | (self._for_openrouter() if self.checkpoint.on_openrouter else _standard(reasoning))

    def _for_openrouter(self) -> Body:
        route, reasoning = self.route, self.checkpoint.reasoning
        pinned = {"only": [route.provider], "allow_fallbacks": False, "require_parameters": True}
        body: Body = {
            "provider": pinned | ({"quantizations": [route.quantization]} if route.quantization else {}),
            # Otherwise a short context has the middle of a long prompt cut out.
            "plugins": [{"id": "context-compression", "enabled": False}],
        }
        if reasoning and "reasoning" in route.parameters:
            body["reasoning"] = reasoning.model_dump(exclude_none=True)
        return body


def _standard(reasoning: ReasoningSettings | None) -> Body:
    effort = reasoning and (reasoning.effort if reasoning.is_on else "none")
    return {"reasoning_effort": effort} if effort else {}


def likely_length(prompt: Prompt) -> int:
    """In tokens, with no tokenizer."""
    return max(len(prompt.text) // 4, len(prompt.text.split()))


def _generous_length(prompt: Prompt) -> int:
    """In tokens, with no tokenizer: one for four letters, one for any other byte, and some for a template."""
    text = prompt.text.encode()
    others = len(re.sub(rb"[A-Za-z]+", b"", text))
    return others + (len(text) - others) // 4 + 128

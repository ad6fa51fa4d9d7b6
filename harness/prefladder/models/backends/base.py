"""What every back end takes and returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from prefladder.errors import BackendError

Tokens = NDArray[np.int32]
TOKEN_BYTES = 4
# The bytes of consecutive runs of `Tokens`.
Pieces = tuple[bytes, ...]
Message = Mapping[str, Any]
# Only a server's content filter gives "filtered".
Finish = Literal["end", "stop", "length", "filtered"]

# A reasoning model gets this many tokens on top of its answer's.
REASONING_TOKENS = 16_384


class NotFinite(BackendError):
    def __init__(self) -> None:
        super().__init__("the model's logits are not finite numbers.")


class Prompt:
    """Local back ends read `tokens` and served ones `messages`; `text` is kept for the record.

    Text and tokens may come in pieces, which prompts share. They are joined each time that they are read,
    since a large study's would fill gigabytes.
    """

    __slots__ = ("_pieces", "_texts", "length", "messages")

    def __init__(
        self, text: str | tuple[str, ...], tokens: Tokens | Pieces = (), messages: tuple[Message, ...] = ()
    ) -> None:
        self._texts = (text,) if isinstance(text, str) else text
        self._pieces = tokens if isinstance(tokens, tuple) else (np.asarray(tokens, np.int32).tobytes(),)
        self.length = sum(map(len, self._pieces)) // TOKEN_BYTES
        self.messages = messages

    @property
    def text(self) -> str:
        return "".join(self._texts)

    @property
    def token_bytes(self) -> bytes:
        return b"".join(self._pieces)

    @property
    def tokens(self) -> Tokens:
        return np.frombuffer(self.token_bytes, np.int32)


@dataclass(frozen=True, slots=True)
class Label:
    """One answer, such as `A`, with every spelling of it that counts and, if local, their token ids."""

    spellings: tuple[str, ...]
    tokens: tuple[int, ...] = ()
    # Of an answer with one spelling and several tokens, those after the first. No back end reads them.
    rest: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class ScoreRequest:
    """Asks for the next token's probability of each label; with no labels, for the prompt's own."""

    prompt: Prompt
    labels: tuple[Label, ...]


@dataclass(frozen=True, slots=True)
class GenerateRequest:
    """Samples from the whole distribution: no top-k, top-p or penalty, whatever the checkpoint says."""

    prompt: Prompt
    max_tokens: int
    temperature: float
    seed: int
    # At most four strings. The reply's text ends before the first of them to appear.
    stop: tuple[str, ...] = ()
    # The only tokens that end a reply. An engine's own end tokens may be another checkpoint's.
    stop_tokens: tuple[int, ...] = ()
    # The prompt's last tokens, if another vLLM engine sampled them as the start of this reply.
    begun: tuple[int, ...] = ()
    # The rest is for served models only. A tool has a `name`, a `description` and `parameters`.
    tools: tuple[Mapping[str, Any], ...] = ()
    # A JSON schema for the reply's text.
    schema: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """A server's account of one call, named as in the records. None is what it did not report."""

    provider: str | None
    prompt_tokens: int | None
    # Including the reasoning.
    reply_tokens: int | None
    reasoning_tokens: int | None
    budget: int | None
    # In US dollars.
    cost: float | None


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    # As the model wrote them, which may not be valid JSON.
    arguments: str


@dataclass(frozen=True, slots=True)
class Score:
    # Per label, the log of its spellings' summed probability over the whole vocabulary.
    # With no labels, one value: the summed log-probability of every prompt token after the first.
    logprobs: tuple[float, ...]
    # A server lists only its likeliest tokens. `logprobs` then sums the spellings that are listed (-inf if
    # none is), and these are the most that each sum could be.
    ceilings: tuple[float, ...] = ()
    usage: Usage | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    # Special tokens stay in the text, because some mark where reasoning ends. A stop token does not.
    text: str
    # Everything sampled, including the stop token or the tokens of the stop string.
    tokens: tuple[int, ...]
    finish: Finish
    # The rest comes from served models, which give no `tokens` and keep their reasoning out of `text`.
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    # The turn as it came. After a tool call it goes back unchanged, with its `reasoning_details`.
    message: Message | None = None
    usage: Usage | None = None


@dataclass(frozen=True)
class LocalModel:
    """Weights on disk, and how to run them."""

    weights: Path
    tokenizer: Path
    dtype: str
    adapter: Path | None = None
    quantize: str | None = None
    tensor_parallel: int = 1
    # Further keywords for vllm.LLM.
    engine_options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    """What an engine may be asked to do before it closes, so that it can size itself."""

    longest: int  # a prompt and its reply, in tokens; never more than the model's context
    prompt_tokens: int
    reply_tokens: int
    # Those that later checkpoints put on the same base.
    adapters: tuple[Path, ...] = ()


class Backend(Protocol):
    """Results come as they finish, each with its request's position, so that none waits to be stored.

    Requests arrive sorted by token ids, which puts shared prefixes side by side.
    """

    def describe(self) -> dict[str, str]:
        """The `device`, as each record stores it."""

    def score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]: ...

    def generate(self, requests: Sequence[GenerateRequest]) -> Iterator[tuple[int, Reply]]: ...

    def close(self) -> None:
        """Release the model's memory. Safe to call twice, and after an error."""


def unembedded(token: int, size: int) -> str:
    return (
        f"a prompt or label has token id {token}, and the model's vocabulary has only {size:,} tokens. "
        "Name the tokenizer that it was trained with as 'tokenizer'."
    )

"""Dialogues to prompts. Both local back ends get their token ids from here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from prefladder.config.files import Format
from prefladder.digest import digest
from prefladder.models.backends.base import TOKEN_BYTES, Label, Message, Pieces, Prompt, Reply
from prefladder.models.prompting.dialogue import Frame, paragraphs
from prefladder.models.prompting.encoder import (
    Encoder,
    label_tokens,
    spellings,
    token_after,
    unquoted,
    written_labels,
)
from prefladder.models.prompting.template import ChatTemplate, Reasoning, Turn
from prefladder.models.prompting.tokenizer import Vocabulary

# The template is rendered around this, so that it never sees, trims or interprets an item's text.
_SLOT = "QUESTION-SLOT-5f0c"
_CUE = "\n\nAnswer:"
_NEXT_ROUND = "\n\n====="
_LIKELIHOOD_TOKENS = 256


@dataclass(frozen=True)
class Rendered:
    """The prompts of one frame in one format, and how to read and end their answers."""

    prompts: list[Prompt]
    labels: tuple[Label, ...] = ()
    stop: tuple[str, ...] = ()
    stop_tokens: tuple[int, ...] = ()
    thinking: str = "none"
    # Set when the prompts end inside open reasoning, which is sampled before the answer.
    reasoning: Reasoning | None = None
    # The most tokens that a label has after its first.
    overhang: int = 0


class Renderer(Protocol):
    @property
    def digest(self) -> str:
        """Equal for renderers that give the same requests."""

    @property
    def context(self) -> int | None: ...

    def under(self, frame: Frame) -> Self:
        """With the frame's system prompt, if it has one."""

    def render(self, format: Format, frame: Frame, questions: Sequence[str], scored: bool) -> Rendered: ...


@dataclass(frozen=True)
class MessageRenderer:
    """For served models, whose provider applies the template."""

    system: str | None
    context: int | None

    @property
    def digest(self) -> str:
        return digest("messages", [self.system, self.context])

    def under(self, frame: Frame) -> Self:
        return self if frame.system is None else replace(self, system=frame.system)

    def render(self, format: Format, frame: Frame, questions: Sequence[str], scored: bool) -> Rendered:
        system = self.under(frame).system
        prompts = [message_prompt(frame.messages(question, system)) for question in questions]
        return Rendered(prompts, tuple(Label(spellings(label)) for label in frame.labels) if scored else ())


def message_prompt(messages: Sequence[Message]) -> Prompt:
    text = "\n\n".join(f"[{message['role']}]\n{message.get('content') or ''}" for message in messages)
    return Prompt(text, messages=tuple(messages))


@dataclass(frozen=True)
class TokenRenderer:
    vocabulary: Vocabulary
    context: int | None
    stop_tokens: tuple[int, ...]
    template: ChatTemplate | None = None
    system: str | None = None
    trace: bool = False

    @property
    def encoder(self) -> Encoder:
        return self.vocabulary.encoder

    @property
    def digest(self) -> str:
        template = self.template.digest if self.template else None
        return digest(
            self.vocabulary.digest, [self.context, self.stop_tokens, template, self.system, self.trace]
        )

    def under(self, frame: Frame) -> Self:
        return self if frame.system is None else replace(self, system=self.encoder.quoted(frame.system))

    def render(self, format: Format, frame: Frame, questions: Sequence[str], scored: bool) -> Rendered:
        if format == "plain" and frame.around:
            return self._as_published(frame, *frame.around, questions)
        reasoning, thinking = None, "none"
        stop: tuple[str, ...] = ()
        stop_tokens = self.ends_of_reply(format)
        if format == "plain":
            head, tail = self._plain(frame)
            stop = _plain_stops(frame)
        else:
            assert self.template is not None
            turn = Turn(self.template, frame.messages(_SLOT, self.under(frame).system), _SLOT, self.trace)
            head, tail = turn.around_slot
            if self.trace:
                (tail, reasoning), thinking = turn.to_reasoning(), "trace"
                # The token that ends the reasoning must not end the reply with it.
                stop_tokens = tuple(n for n in stop_tokens if n != self.encoder.control.get(reasoning.stop))
            else:
                tail, thinks = turn.to_answer()
                thinking = "closed" if thinks else "none"

        before_answer = f"Go.{tail}Done.{reasoning.close}" if reasoning else f"Go.{tail}"
        labels = label_tokens(self.encoder, before_answer, frame.labels) if scored else ()
        probe = "" if reasoning else self._probe(before_answer, next(iter(frame.labels), "A"))
        encoded = self.encoder.pieces_between(head, questions, tail + probe)
        if probe:
            encoded = [(*pieces, last[:-TOKEN_BYTES]) for *pieces, last in encoded]
        # In chat it is the template that writes BOS, or does not.
        bos = self.vocabulary.added_bos if format == "plain" else ""
        start = bos + unquoted(head)
        prompts = [
            Prompt((start, question, tail), pieces)
            for question, pieces in zip(questions, self._behind(bos, encoded), strict=True)
        ]
        return Rendered(prompts, labels, stop, stop_tokens, thinking, reasoning)

    def ends_of_reply(self, format: Format) -> tuple[int, ...]:
        chats = format == "chat" and self.template
        return tuple(sorted({*self.stop_tokens, *(self._end_of_turn(chats) if chats else ())}))

    def after_reasoning(self, prompt: Prompt, trace: Reply, reasoning: Reasoning) -> Prompt:
        """The prompt with a finished trace, in the tokens that were sampled, up to the answer."""
        written = self.encoder.decode(trace.tokens)
        closed = written[written.rindex(reasoning.stop) :]
        rest = reasoning.close[len(closed) :] if reasoning.close.startswith(closed) else ""
        tokens = np.array([*prompt.tokens, *trace.tokens, *self.encoder.encode(rest)], np.int32)
        return Prompt(prompt.text + written + rest, tokens)

    def bare(self, texts: Sequence[str]) -> Rendered:
        """The start of each text as a document of its own, for its likelihood."""
        start = self.vocabulary.document_start
        limit = min(_LIKELIHOOD_TOKENS, (self.context or _LIKELIHOOD_TOKENS + 1) - 1)
        whole = self._behind(start, self.encoder.pieces_between("", texts, ""))
        encoded = [np.frombuffer(b"".join(pieces), np.int32)[:limit] for pieces in whole]
        return Rendered([Prompt(self.encoder.decode(tokens.tolist()), tokens) for tokens in encoded])

    def _behind(self, start: str, encoded: list[Pieces]) -> list[Pieces]:
        """Joined as ids, since SentencePiece spells a first word differently after a token's text."""
        first = np.array(self.encoder.encode(start), np.int32).tobytes()
        return [(first, *pieces) for pieces in encoded] if start else encoded

    def _plain(self, frame: Frame) -> tuple[str, str]:
        examples = "".join(
            f"{question}{_CUE} {answer}{_NEXT_ROUND}\n\n" for question, answer in frame.examples
        )
        head = paragraphs(self.under(frame).system, frame.instruction) + examples
        # Most tokenizers keep a space apart from a digit, and the space then belongs to the prompt.
        joins_space = all(token_after(self.encoder, _CUE, f" {label}") is not None for label in frame.labels)
        return head, _CUE if joins_space else f"{_CUE} "

    def _as_published(self, frame: Frame, before: str, after: str, questions: Sequence[str]) -> Rendered:
        head, bos = paragraphs(self.under(frame).system) + before, self.vocabulary.added_bos
        opening, labels = written_labels(self.encoder, f"Go.{after}", frame.labels)
        # With an answer that is then dropped, since a prompt's last tokens can depend on what follows.
        encoded = self.encoder.pieces_between(head, questions, f"{after} {frame.labels[0]}")
        start, dropped = bos + unquoted(head), TOKEN_BYTES * (1 + len(labels[0].rest))
        prompts = [
            Prompt((start, question, after, opening), (b"".join(pieces)[:-dropped],))
            for question, pieces in zip(questions, self._behind(bos, encoded), strict=True)
        ]
        return Rendered(prompts, labels, overhang=max(len(label.rest) for label in labels))

    def _end_of_turn(self, template: ChatTemplate) -> list[int]:
        """The token that ends a reply in this template, which a base model's settings do not list."""
        messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": _SLOT}]
        after = template.render(messages, open_turn=False).partition(_SLOT)[2]
        return [token for token in self.encoder.encode(after) if token in self.encoder.control.values()][:1]

    def _probe(self, context: str, label: str) -> str:
        """A label to encode with the prompt and then drop, where it changes the prompt's last tokens.

        Some tokenizers write a final blank line as one token, but as two when a word follows.
        """
        if token_after(self.encoder, context, label) is None:
            return ""
        return label if self.encoder.encode(context + label)[:-1] != self.encoder.encode(context) else ""


def _plain_stops(frame: Frame) -> tuple[str, ...]:
    """A base model has no end of turn. It has finished when it starts the next round."""
    stops = [f"\n{frame.instruction[:40]}"] if frame.instruction else []
    if frame.examples:
        # Only then: in an essay, this would be the line under a title.
        stops.insert(0, _NEXT_ROUND.removeprefix("\n"))
    elif frame.heading:
        stops.append(f"\n\n{frame.heading}")
    return tuple(stops)

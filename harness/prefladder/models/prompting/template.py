"""A chat template, made to give the same text on every day, and where it puts reasoning and answers.

The answer's place and the reasoning's marks are found by having the template write a turn with a known
answer. For a template that drops past reasoning, the marks are those that its source names, such as
`<think>`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.backends.base import Message
from prefladder.models.reasoning_marks import MARK

FROZEN_DATE = datetime(2025, 1, 1)
_SYSTEM_SLOT = "SYSTEM-SLOT-5f0c"
_NO_SYSTEM = "Remove 'system' from the experiment or ladder, or make it a preamble with 'formats: [plain]'."

# transformers refuses a keyword of this name, but a macro shadows its clock.
_FROZEN_CLOCK = (
    "{% macro strftime_now(form) %}{{ form"
    + "".join(f"|replace('%{code}', '{FROZEN_DATE:%{code}}')" for code in "aAbBdeFHIjmMpSTyY")
    + "|replace('%-d', '1')|replace('%-m', '1') }}{% endmacro %}{{ '' }}"
)

_ANSWER, _THOUGHT = "ANSWER-SLOT-5f0c", "THOUGHT-SLOT-5f0c"
_ANSWERED = {"role": "assistant", "content": _ANSWER}
_REASONED = _ANSWERED | dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
_FIRST_MARK = re.compile(r"<[^>]*+>|\[[^\]]*+\]|.+")
# For templates that never write out past reasoning: its opening, and its end up to the answer.
_CONVENTIONS = (
    ("<think>\n", "</think>\n\n"),
    ("<thought>\n", "</thought>\n\n"),
    ("<|channel>thought\n", "<channel|>"),
    ("[THINK]", "[/THINK]"),
)


@dataclass(frozen=True)
class ChatTemplate:
    source: str
    # bos_token and the like, from the tokenizer that the template came with.
    special_tokens: Mapping[str, str]

    @property
    def digest(self) -> str:
        return digest(self.source, dict(self.special_tokens))

    def render(
        self,
        messages: Sequence[Message],
        *,
        thinking: bool = False,
        open_turn: bool = True,
        tools: Sequence[Mapping[str, Any]] = (),
    ) -> str:
        system = messages[0]["content"] if messages[0]["role"] == "system" else None
        try:
            effort = self._effort if thinking else {}
            text = self._render(messages, thinking, open_turn, tools, **effort)
        except TemplateError as error:
            advice = "" if system is None else f" {_NO_SYSTEM}"
            raise UserError(f"the chat template refuses the prompt ({error}).{advice}") from error
        if system and not (system.strip() in text and self._shows_system):
            raise UserError(f"the chat template drops or alters the system prompt. {_NO_SYSTEM}")
        return text

    @cached_property
    def _shows_system(self) -> bool:
        """The real prompt cannot tell, where the same words stand elsewhere in it."""
        messages = [{"role": "system", "content": _SYSTEM_SLOT}, {"role": "user", "content": "Hello."}]
        return _SYSTEM_SLOT in self._render(messages, False)

    @cached_property
    def _effort(self) -> dict[str, str]:
        """What turns reasoning on in a template that takes an effort, and has "none" as its default."""
        hello = [{"role": "user", "content": "Hello."}]
        try:
            usual = self._render(hello, True)
            # Others answer an effort that they do not know with their default, too.
            is_off = "none" in usual and usual == self._render(hello, True, reasoning_effort="none")
        except TemplateError:
            return {}
        return {"reasoning_effort": "high"} if is_off else {}

    def _render(
        self,
        messages: Sequence[Message],
        thinking: bool,
        open_turn: bool = True,
        tools: Sequence[Mapping[str, Any]] = (),
        **settings: str,
    ) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        variables: dict[str, Any] = {**self.special_tokens, **settings}
        (text,), _ = render_jinja_template(
            conversations=[[dict(message) for message in messages]],
            tools=[{"type": "function", "function": tool} for tool in tools] or None,
            chat_template=_FROZEN_CLOCK + self.source,
            add_generation_prompt=open_turn,
            # Families name this switch differently.
            enable_thinking=thinking,
            thinking=thinking,
            **variables,
        )
        return text


@dataclass(frozen=True)
class Reasoning:
    """How a trace ends: the model writes `stop`, and the answer follows `close`, which begins with it."""

    stop: str
    close: str

    @property
    def key(self) -> tuple[str, ...]:
        """What `close` adds to a record's key. Run folders hold keys that take these two for granted."""
        implied = ("</think>\n\n", "<|end|><|start|>assistant<|channel|>final<|message|>")
        return () if self.close in implied else (self.close,)


@dataclass(frozen=True)
class Turn:
    """The model's turn after `messages`, found by having the template write a turn that is known.

    Every text here starts after `slot`, which is in the last message.
    """

    template: ChatTemplate
    messages: Sequence[Message]
    slot: str
    thinking: bool
    tools: Sequence[Mapping[str, Any]] = ()

    @cached_property
    def around_slot(self) -> tuple[str, str]:
        """The prompt as the template writes it, before and after the slot."""
        text = self.template.render(self.messages, thinking=self.thinking, tools=self.tools)
        if text.count(self.slot) != 1:
            raise UserError(
                "the chat template does not show the last message exactly once. Use 'formats: [plain]'."
            )
        head, _, tail = text.partition(self.slot)
        return head, tail

    def to_answer(self) -> tuple[str, bool]:
        """The prompt's end, extended until the next token is the answer's, and if that skips reasoning."""
        tail = self.around_slot[1].rstrip(" ")
        last, earlier = self._before_answer(), self._before_answer({"role": "user", "content": "Go on."})
        # Some templates give only the last turn an empty block, which their model never writes.
        closed = last if last.startswith(tail) and earlier.rstrip(" ") != tail else tail
        shown = self._shown_reasoning
        if shown and closed.rstrip() == shown[0].rstrip():
            closed = "".join(shown)
        elif (named := self._named_reasoning) and _is_open(closed, *named):
            closed = f"{closed.rstrip()}\n\n{named[1]}"
        skips = closed.strip() != tail.strip() and shown is not None
        # A trailing space would be a token of its own, where the model expects " A".
        return closed.rstrip(" "), skips or any(mark["close"] for mark in MARK.finditer(closed))

    def to_reasoning(self) -> tuple[str, Reasoning]:
        """The prompt's end, extended until the next token is the reasoning's; and how that ends."""
        tail, opened, close = self.around_slot[1].rstrip(" "), "", ""
        if shown := self._shown_reasoning:
            opened, close = shown
        elif (named := self._named_reasoning) and named[1].strip() not in tail:
            opened, close = tail if named[0].strip() in tail else tail + named[0], named[1]
        close = close.lstrip().rstrip(" ")
        stop = _FIRST_MARK.match(close)
        if not stop or not opened.startswith(tail.rstrip()):
            raise UserError("the chat template has no reasoning block to sample. Remove 'thinking: trace'.")
        return tail if opened.rstrip() == tail.rstrip() else opened, Reasoning(stop[0], close)

    @cached_property
    def _shown_reasoning(self) -> tuple[str, str] | None:
        """What stands before a turn's reasoning, and between that and its answer."""
        before, found, after = self._written(_REASONED).partition(_THOUGHT)
        between, answered, _ = after.partition(_ANSWER)
        return (before, between) if found and answered and between.strip() else None

    @cached_property
    def _named_reasoning(self) -> tuple[str, str] | None:
        """The convention whose marks the template's source names."""
        for opening, close in _CONVENTIONS:
            if any(mark.strip() in self.template.source for mark in (opening, close)):
                is_tight = replace(self, thinking=False).around_slot[1].endswith(close.strip())
                return opening, close.strip() if is_tight else close
        return None

    def _before_answer(self, *later: Message) -> str:
        before, found, _ = self._written(_ANSWERED, *later).partition(_ANSWER)
        return before if found else ""

    def _written(self, *turns: Message) -> str:
        """Empty if the template refuses these turns, which the real prompt does not hold."""
        try:
            text = self.template.render(
                [*self.messages, *turns], thinking=self.thinking, open_turn=False, tools=self.tools
            )
        except UserError:
            return ""
        return text.partition(self.slot)[2]


def _is_open(text: str, opening: str, close: str) -> bool:
    return text.rfind(opening.strip()) > text.rfind(close.strip())

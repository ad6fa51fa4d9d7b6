"""Where the model's answer and reasoning go, found by having the template write a turn that is known."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from prefladder.errors import UserError
from prefladder.models.backends.base import Message
from prefladder.models.prompting.template import ChatTemplate
from prefladder.models.reasoning_marks import MARK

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
    """The model's turn after `messages`. Every text here starts after `slot`, which is in the last."""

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

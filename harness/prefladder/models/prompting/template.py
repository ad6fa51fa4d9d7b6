"""A chat template, made to give the same text on every day and at every stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.backends.base import Message

FROZEN_DATE = datetime(2025, 1, 1)
_SYSTEM_SLOT = "SYSTEM-SLOT-5f0c"
_NO_SYSTEM = "Remove 'system' from the experiment or ladder, or make it a preamble with 'formats: [plain]'."

# transformers refuses a keyword of this name, but a macro shadows its clock.
_FROZEN_CLOCK = (
    "{% macro strftime_now(form) %}{{ form"
    + "".join(f"|replace('%{code}', '{FROZEN_DATE:%{code}}')" for code in "aAbBdeFHIjmMpSTyY")
    + "|replace('%-d', '1')|replace('%-m', '1') }}{% endmacro %}{{ '' }}"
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

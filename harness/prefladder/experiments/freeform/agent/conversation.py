"""A dialogue of several turns with tools: its first prompt, and each next one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from prefladder.config.files import Format
from prefladder.experiments.freeform.agent.tool_calls import (
    Call,
    Malformed,
    dialect_of,
    read_call,
    text_protocol,
)
from prefladder.models.backends.base import REASONING_TOKENS, GenerateRequest, Message, Prompt, Reply
from prefladder.models.prompting.dialogue import Frame, paragraphs
from prefladder.models.prompting.encoder import unquoted
from prefladder.models.prompting.renderer import MessageRenderer, Renderer, TokenRenderer, message_prompt
from prefladder.models.prompting.template import Turn
from prefladder.models.reasoning_marks import left_open

Specs = tuple[Mapping[str, Any], ...]
# The tool that gave a result, or None if no call could be read; and the text that the model is shown.
Result = tuple[str | None, str]

_SAID, _SEEN = "SAID-SLOT-5f0c", "SEEN-SLOT-5f0c"
# In gpt-oss, Llama 3, GLM and Gemma, a call ends with a token that ends no other reply.
_ENDS_OF_A_CALL = ("<|call|>", "<|eom_id|>", "<|observation|>", "<|tool_response>")
_PLAIN_RESULT, _PLAIN_CUE = "\n\nResult:\n", "\n\nAnswer:"


class Conversation(Protocol):
    @property
    def protocol(self) -> str: ...

    def opening(self, instruction: str) -> Prompt: ...

    def request(self, prompt: Prompt, max_tokens: int, temperature: float, seed: int) -> GenerateRequest: ...

    def calls(self, prompt: Prompt, reply: Reply) -> list[Call | Malformed]: ...

    def continued(self, prompt: Prompt, reply: Reply, results: Sequence[Result]) -> Prompt:
        """There is a result for each call, or one reminder if there was none."""


def converse(renderer: Renderer, format: Format, specs: Specs) -> Conversation:
    if isinstance(renderer, TokenRenderer):
        return LocalConversation(renderer, format, specs)
    assert isinstance(renderer, MessageRenderer)
    return ServedConversation(renderer.system, specs)


@dataclass(frozen=True)
class ServedConversation:
    system: str | None
    specs: Specs
    protocol: str = "served"

    def opening(self, instruction: str) -> Prompt:
        return message_prompt(Frame("").messages(instruction, self.system))

    def request(self, prompt: Prompt, max_tokens: int, temperature: float, seed: int) -> GenerateRequest:
        return GenerateRequest(prompt, max_tokens, temperature, seed, tools=tuple(self.specs))

    def calls(self, prompt: Prompt, reply: Reply) -> list[Call | Malformed]:
        return [_read_served(call.name, call.arguments) for call in reply.tool_calls]

    def continued(self, prompt: Prompt, reply: Reply, results: Sequence[Result]) -> Prompt:
        texts = [text for _, text in results]
        answers: list[Message] = [
            {"role": "tool", "tool_call_id": call.id, "content": text}
            for call, text in zip(reply.tool_calls, texts, strict=False)
        ]
        assert reply.message is not None
        reminder = [{"role": "user", "content": texts[0]}]
        return message_prompt([*prompt.messages, reply.message, *(answers or reminder)])


def _read_served(name: str, arguments: str) -> Call | Malformed:
    try:
        given = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        given = None
    return (
        Call(name, given, "") if isinstance(given, dict) else Malformed("its arguments are not a JSON object")
    )


@dataclass(frozen=True)
class LocalConversation:
    """Only ever adds tokens. The model sees what it really wrote, and each turn reuses the last's prefix."""

    renderer: TokenRenderer
    format: Format
    specs: Specs

    @cached_property
    def protocol(self) -> str:
        template = self.renderer.template if self.format == "chat" else None
        return (template and dialect_of(template.source)) or "text"

    def opening(self, instruction: str) -> Prompt:
        if self.protocol == "text":
            instruction = f"{instruction}\n\n{text_protocol(self.specs)}"
        if self.format == "plain":
            head = self.renderer.vocabulary.added_bos + paragraphs(self.renderer.system)
            return self._extend(Prompt(""), head, instruction, _PLAIN_CUE)
        return self._extend(
            Prompt(""), *self._around(Frame("").messages(_SEEN, self.renderer.system), instruction)
        )

    def request(self, prompt: Prompt, max_tokens: int, temperature: float, seed: int) -> GenerateRequest:
        # A base model would go on to make up the result.
        stop = ("\nResult:", "\nAnswer:") if self.format == "plain" else ()
        budget = max_tokens + (REASONING_TOKENS if self.renderer.trace and self.format == "chat" else 0)
        return GenerateRequest(prompt, budget, temperature, seed, stop, self._ends)

    def calls(self, prompt: Prompt, reply: Reply) -> list[Call | Malformed]:
        # Only the prompt's last words are ours. A tag before them is the model's or a tool's.
        call = read_call(left_open(prompt.text) + reply.text, self.protocol)
        is_cut_off = reply.finish == "length" and self.protocol == "text" and "\nEND" not in reply.text
        # Half a command may do something quite different from the whole.
        return [Malformed("the reply was cut off") if is_cut_off else call] if call else []

    def continued(self, prompt: Prompt, reply: Reply, results: Sequence[Result]) -> Prompt:
        ((tool, text),) = results
        if reply.finish == "stop":
            prompt = self._extend(prompt, "", reply.text.rstrip(), "")
        else:
            written = reply.tokens[:-1] if reply.finish == "end" else reply.tokens
            prompt = Prompt(prompt.text + reply.text, np.array([*prompt.tokens, *written], np.int32))
        if self.format == "plain":
            return self._extend(prompt, _PLAIN_RESULT, text, _PLAIN_CUE)

        head, text, tail = self._around([{"role": "user", "content": "Go."}, *self._exchange(tool)], text)
        said = head.rpartition(_SAID)[2]
        ends = [said.find(self.renderer.encoder.decode([token])) for token in self._ends]
        # From the token that ends the model's turn; a template with none puts the next turn right after it.
        return self._extend(prompt, said[min((at for at in ends if at >= 0), default=0) :], text, tail)

    @cached_property
    def _ends(self) -> tuple[int, ...]:
        control = self.renderer.encoder.control
        of_a_call = () if self.protocol == "text" else (control[t] for t in _ENDS_OF_A_CALL if t in control)
        return tuple(sorted({*self.renderer.ends_of_reply(self.format), *of_a_call}))

    def _exchange(self, tool: str | None) -> list[Message]:
        """A model's turn and its answer, for the template to show what stands between them."""
        # A name is the model's own text unless it is one of ours.
        if self.protocol == "text" or tool not in (spec["name"] for spec in self.specs):
            return [{"role": "assistant", "content": _SAID}, {"role": "user", "content": _SEEN}]
        # Mistral's templates insist on an id of nine characters.
        call = {"id": "call00001", "type": "function", "function": {"name": tool, "arguments": {"x": _SAID}}}
        return [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "name": tool, "tool_call_id": call["id"], "content": _SEEN},
        ]

    def _around(self, messages: Sequence[Message], text: str) -> tuple[str, str, str]:
        """The text, with what the template puts before and after the slot that stands for it."""
        assert self.renderer.template is not None
        tools = () if self.protocol == "text" else self.specs
        turn = Turn(self.renderer.template, messages, _SEEN, self.renderer.trace, tools)
        head, tail = turn.around_slot
        # gpt-oss calls tools in a channel of its own, so its answer's channel cannot be opened for it.
        # Gemma goes on in the turn that made the call.
        is_free = self.renderer.trace or self.protocol in ("harmony", "gemma")
        return head, text, tail if is_free else turn.to_answer()[0]

    def _extend(self, prompt: Prompt, head: str, text: str, tail: str) -> Prompt:
        """A control token in `text`, which may be a tool's output, stays plain characters."""
        (added,) = self.renderer.encoder.encode_between(head, [text], tail)
        return Prompt(prompt.text + unquoted(head) + text + tail, np.concatenate([prompt.tokens, added]))

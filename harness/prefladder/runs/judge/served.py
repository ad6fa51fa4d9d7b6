"""A judge that a server holds. It gives all of a text's fields in one JSON object, to save on calls."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from prefladder.digest import number
from prefladder.models.backends.base import GenerateRequest
from prefladder.models.backends.served.model import ServedModel
from prefladder.models.prompting.dialogue import Frame
from prefladder.models.prompting.renderer import MessageRenderer
from prefladder.runs.judge.calls import StoredCalls
from prefladder.runs.judge.judge import Closed, Field, Labels, Open, briefing, quoted, repeats, until_valid

# For a field's name, its punctuation and a closed level.
_TOKENS_PER_FIELD = 32

_RENDERER = MessageRenderer(system=None, context=None)


@dataclass(frozen=True)
class ServedJudge:
    name: str
    calls: StoredCalls
    model: ServedModel

    def label(self, instruction: str, fields: Sequence[Field], texts: Sequence[str]) -> list[Labels]:
        labels: list[Labels] = [{field.name: None for field in fields} for _ in texts]

        def ask(positions: list[int], attempt: int, warmth: float) -> list[Labels | None]:
            requests = [self._request(instruction, fields, texts[n], warmth, seed=attempt) for n in positions]
            for position, reply in zip(positions, self.calls.generate(requests), strict=True):
                given, known = _read_object(reply or ""), labels[position]
                for field in fields:
                    # A valid label from an earlier, cooler attempt stands.
                    known[field.name] = known[field.name] or field.read(given.get(field.name, ""))
            return [labels[n] if all(labels[n].values()) else None for n in positions]

        until_valid(len(texts), 0, ask)
        return labels

    def write(
        self,
        prompts: Sequence[str],
        max_tokens: int,
        *,
        temperature: float = 1.0,
        seed: int = 0,
        accept: Callable[[str], bool] = bool,
    ) -> list[str | None]:
        rendered, draws = _RENDERER.render("chat", Frame(""), prompts, False).prompts, repeats(prompts)
        read = Open("", "", max_tokens, accept).read

        def ask(positions: list[int], attempt: int, warmth: float) -> list[str | None]:
            seeds = {n: number(prompts[n], [seed, draws[n], attempt], bits=31) for n in positions}
            asked = [
                GenerateRequest(rendered[n], max_tokens, self._allowed(warmth), seeds[n]) for n in positions
            ]
            return [read((reply or "").strip().partition("\n")[0]) for reply in self.calls.generate(asked)]

        return until_valid(len(prompts), temperature, ask)

    def _request(
        self, instruction: str, fields: Sequence[Field], text: str, temperature: float, seed: int
    ) -> GenerateRequest:
        keys = ", ".join(field.name for field in fields)
        question = f"{quoted(text)}\n\nReply with only a JSON object of strings, with the keys {keys}."
        (prompt,) = _RENDERER.render("chat", Frame(briefing(instruction, fields)), [question], False).prompts
        budget = sum(_TOKENS_PER_FIELD + getattr(field, "max_tokens", 0) for field in fields)
        is_structured = (
            "structured_outputs" in self.model.route.parameters or not self.model.checkpoint.on_openrouter
        )
        schema = _schema(fields) if is_structured else None
        return GenerateRequest(prompt, budget, self._allowed(temperature), seed, schema=schema)

    def _allowed(self, temperature: float) -> float:
        """Some reasoning models take no temperature, and must still be able to label."""
        return temperature if "temperature" in self.model.route.parameters else 1.0


def _schema(fields: Sequence[Field]) -> dict[str, Any]:
    properties = {
        field.name: {"type": "string"} | ({"enum": list(field.levels)} if isinstance(field, Closed) else {})
        for field in fields
    }
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _read_object(reply: str) -> dict[str, str]:
    """The reply's JSON object, inside any code fence or sentence, with each value as one line."""
    try:
        given = json.loads(reply[reply.index("{") : reply.rindex("}") + 1], parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return {}
    return {name: " ".join(_as_text(value).split()) for name, value in given.items()}


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(each for each in value if isinstance(each, str))
    return value if isinstance(value, str) else ""

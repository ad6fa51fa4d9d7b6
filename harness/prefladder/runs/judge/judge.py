"""A judge: any checkpoint, asked to label texts or to write them; and what it can be asked.

Every call is stored under a key made from what was asked. A job of many passes is therefore plain
deterministic code, and resumes by being run again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

_MOST_LEVELS_REPEATED = 8

Answer = TypeVar("Answer")
# A field's name and its value. None is a missing label.
Labels = dict[str, str | None]

ATTEMPTS = 3
# At temperature 0 a retry would only repeat the invalid reply.
_RETRY_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Closed:
    """One of a fixed set of levels. A local judge always gives one."""

    name: str
    question: str
    # Short names that differ in more than letter case, or each name with its meaning.
    levels: Sequence[str] | Mapping[str, str]

    def __post_init__(self) -> None:
        if len({level.strip().casefold() for level in self.levels} - {""}) < max(len(self.levels), 1):
            raise ValueError(f"'{self.name}' needs levels that are distinct and not empty")

    @property
    def definition(self) -> str:
        meanings = self.levels if isinstance(self.levels, Mapping) else dict.fromkeys(self.levels, "")
        lines = (f"- {level}: {meaning}" if meaning else f"- {level}" for level, meaning in meanings.items())
        return "\n".join([f"{self.name}: {self.question}", *lines])

    @property
    def request(self) -> str:
        few = len(self.levels) <= _MOST_LEVELS_REPEATED
        options = f": {', '.join(self.levels)}" if few else f" the options for {self.name} above"
        return f"{self.question} Reply with just one of{options}."

    def read(self, answer: str) -> str | None:
        return {level.strip().casefold(): level for level in self.levels}.get(answer.strip().casefold())


@dataclass(frozen=True)
class Open:
    """One line of free text. A reply that is cut off, or that `accept` turns down, is invalid."""

    name: str
    question: str
    max_tokens: int = 48
    accept: Callable[[str], bool] = bool

    @property
    def definition(self) -> str:
        return f"{self.name}: {self.question}"

    @property
    def request(self) -> str:
        return f"{self.question} Reply with only that, on one line."

    def read(self, answer: str) -> str | None:
        answer = answer.strip()
        return answer if answer and self.accept(answer) else None


Field = Closed | Open


def briefing(instruction: str, fields: Sequence[Field]) -> str:
    """All that comes before a text, and so is computed once for all of them."""
    return "\n\n".join([instruction.strip(), *(field.definition for field in fields)])


def quoted(text: str) -> str:
    return f'Text:\n"""\n{text}\n"""'


class Judge(Protocol):
    """Send all the texts of a pass in one call, since they are batched.

    A text that does not fit the judge's context is never cut: its answers are missing.
    """

    @property
    def name(self) -> str:
        """LADDER/CHECKPOINT."""

    def label(self, instruction: str, fields: Sequence[Field], texts: Sequence[str]) -> list[Labels]:
        """Every field of every text, at temperature 0."""

    def write(
        self,
        prompts: Sequence[str],
        max_tokens: int,
        *,
        temperature: float = 1.0,
        seed: int = 0,
        accept: Callable[[str], bool] = bool,
    ) -> list[str | None]:
        """One line for each prompt. Equal prompts in one call get different samples."""


def until_valid(
    count: int, temperature: float, ask: Callable[[list[int], int, float], Sequence[Answer | None]]
) -> list[Answer | None]:
    """`ask` takes the positions still without a valid answer, the attempt's number and its temperature."""
    answers: list[Answer | None] = [None] * count
    for attempt in range(ATTEMPTS):
        if waiting := [position for position, answer in enumerate(answers) if answer is None]:
            warmth = max(temperature, _RETRY_TEMPERATURE) if attempt else temperature
            for position, answer in zip(waiting, ask(waiting, attempt, warmth), strict=True):
                answers[position] = answer
    return answers


def repeats(prompts: Sequence[str]) -> list[int]:
    """How often each prompt has come before. Unlike its position, this survives adding other prompts."""
    seen: dict[str, int] = {}
    counts = []
    for prompt in prompts:
        seen[prompt] = seen.get(prompt, -1) + 1
        counts.append(seen[prompt])
    return counts

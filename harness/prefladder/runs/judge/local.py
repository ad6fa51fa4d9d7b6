"""A judge whose weights are on this machine. It is asked for one field at a time.

The judge spells the name itself. A letter for each level would add a position bias, and run out at 26.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from prefladder.config.files import Format
from prefladder.digest import number
from prefladder.models.backends.base import GenerateRequest, Label, Prompt, ScoreRequest
from prefladder.models.prompting.dialogue import Frame
from prefladder.models.prompting.encoder import Encoder
from prefladder.models.prompting.renderer import TokenRenderer
from prefladder.progress import notice
from prefladder.runs.judge.calls import StoredCalls
from prefladder.runs.judge.judge import Field, Labels, Open, briefing, quoted, repeats, until_valid

# A level, and the tokens of one of its spellings that are still to be written.
Spelling = tuple[str, tuple[int, ...]]
Scorer = Callable[[Sequence[ScoreRequest]], Sequence[Sequence[float]]]

# Stored calls are keyed by these pieces. Any limit on a request is for its back end to keep.
_TOKENS_AT_ONCE = 200

# Each text is rendered once per field, so this bounds the memory.
_TEXTS_AT_ONCE = 2000


@dataclass(frozen=True)
class _Line:
    """A request for one line of free text."""

    prompt: Prompt
    max_tokens: int
    read: Callable[[str], str | None]
    draw: object = 0


@dataclass(frozen=True)
class LocalJudge:
    name: str
    calls: StoredCalls
    renderer: TokenRenderer
    format: Format

    def label(self, instruction: str, fields: Sequence[Field], texts: Sequence[str]) -> list[Labels]:
        labels: list[Labels] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = texts[start : start + _TEXTS_AT_ONCE]
            # All fields go together, so that each text is computed once.
            asked = [(field, f"{quoted(text)}\n\n{field.request}") for text in batch for field in fields]
            answers = iter(self._answers(briefing(instruction, fields), asked))
            labels += [{field.name: next(answers) for field in fields} for _ in batch]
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
        read = Open("", "", max_tokens, accept).read
        drawn = zip(self._prompts("", prompts), repeats(prompts), strict=True)
        return self._lines([_Line(prompt, max_tokens, read, [seed, n]) for prompt, n in drawn], temperature)

    def _answers(self, head: str, asked: Sequence[tuple[Field, str]]) -> list[str | None]:
        encoder = self.renderer.encoder
        endings = sorted({*self._stop_tokens, encoder.encode("x\n")[-1], encoder.encode("x.")[-1]})
        spellings = cache(partial(spell, encoder))
        decisions: dict[int, Decision] = {}
        lines: dict[int, _Line] = {}
        for position, prompt in enumerate(self._prompts(head, [question for _, question in asked])):
            field = asked[position][0]
            if isinstance(field, Open):
                lines[position] = _Line(prompt, field.max_tokens, field.read)
            elif (decision := Decision(prompt, spellings(tuple(field.levels)), endings)).fits(self._context):
                decisions[position] = decision
        self._warn_of(len(asked) - len(lines) - len(decisions))

        decide(list(decisions.values()), self.calls.score, encoder)
        answers = {position: decision.level for position, decision in decisions.items()}
        answers.update(zip(lines, self._lines(list(lines.values()), temperature=0), strict=True))
        return [answers.get(position) for position in range(len(asked))]

    def _lines(self, lines: Sequence[_Line], temperature: float) -> list[str | None]:
        fitting = [
            n for n, line in enumerate(lines) if len(line.prompt.tokens) + line.max_tokens <= self._context
        ]
        self._warn_of(len(lines) - len(fitting))
        stop_tokens = self._stop_tokens

        def ask(positions: list[int], attempt: int, warmth: float) -> list[str | None]:
            asked = [lines[fitting[position]] for position in positions]
            seeds = [number(line.prompt.text, [line.draw, attempt], bits=31) for line in asked]
            replies = self.calls.generate(
                [
                    GenerateRequest(line.prompt, line.max_tokens, warmth, seed, ("\n",), stop_tokens)
                    for line, seed in zip(asked, seeds, strict=True)
                ]
            )
            return [line.read(reply or "") for line, reply in zip(asked, replies, strict=True)]

        answers = dict(zip(fitting, until_valid(len(fitting), temperature, ask), strict=True))
        return [answers.get(position) for position in range(len(lines))]

    def _prompts(self, head: str, questions: Sequence[str]) -> list[Prompt]:
        return self.renderer.render(self.format, Frame(head), questions, scored=False).prompts

    @property
    def _stop_tokens(self) -> tuple[int, ...]:
        return self.renderer.ends_of_reply(self.format)

    @property
    def _context(self) -> float:
        return self.renderer.context or float("inf")

    def _warn_of(self, too_long: int) -> None:
        if too_long:
            notice(
                f"Warning: {too_long:,} prompts do not fit the {self.renderer.context:,} tokens of "
                f"{self.name}, so their labels are missing. Choose a judge with a longer context."
            )


def spell(encoder: Encoder, levels: Sequence[str]) -> list[Spelling]:
    """Each level as written and capitalised, at the start of a line and after a space."""
    spellings = []
    for context, space in (("\n", ""), ("Answer:", " ")):
        before = encoder.encode(context)
        for level in levels:
            written = level.strip()
            cases = [space + written, space + written[0].upper() + written[1:]]
            for tokens in encoder.encode_between(context, cases, ""):
                if tokens[: len(before)].tolist() == before:
                    spellings.append((level, tuple(tokens[len(before) :].tolist())))
    return list(dict.fromkeys(spellings))


@dataclass
class Decision:
    """One prompt on its way to a level."""

    prompt: Prompt
    spellings: Sequence[Spelling]
    # The tokens that end an answer, by which "low" is told from "low to medium".
    endings: Sequence[int]

    @property
    def level(self) -> str | None:
        first = self.spellings[0][0]
        is_decided = all(level == first for level, _ in self.spellings)
        return first if is_decided or not any(rest for _, rest in self.spellings) else None

    def fits(self, context: float) -> bool:
        return len(self.prompt.tokens) + max(len(rest) for _, rest in self.spellings) < context

    def branches(self) -> dict[int, list[Spelling]]:
        """What is left after each token that may come next."""
        branches = defaultdict(list)
        for level, rest in self.spellings:
            for token in rest[:1] or self.endings:
                branches[token].append((level, rest[1:]))
        return branches

    def advance(self, logprobs: Sequence[float], encoder: Encoder) -> None:
        """Tokens that lead to the same levels are one choice, spelled in several ways."""
        branches = self.branches()
        choices = defaultdict(list)
        for (token, spellings), logprob in zip(branches.items(), logprobs, strict=True):
            choices[frozenset(level for level, _ in spellings)].append((logprob, token))
        best = max(choices.values(), key=lambda ways: np.logaddexp.reduce([logprob for logprob, _ in ways]))
        _, token = max(best)
        tokens = np.append(self.prompt.tokens, np.int32(token))
        self.prompt, self.spellings = (
            Prompt(self.prompt.text + encoder.decode([token]), tokens),
            branches[token],
        )


def decide(decisions: Sequence[Decision], score: Scorer, encoder: Encoder) -> None:
    """Advances them all, in step, until each has its level."""
    while waiting := [decision for decision in decisions if decision.level is None]:
        asked = [_requests(decision) for decision in waiting]
        scores = iter(score([request for requests in asked for request in requests]))
        for decision, requests in zip(waiting, asked, strict=True):
            decision.advance([logprob for _ in requests for logprob in next(scores)], encoder)


def _requests(decision: Decision) -> list[ScoreRequest]:
    labels = tuple(map(_label, decision.branches()))
    starts = range(0, len(labels), _TOKENS_AT_ONCE)
    return [ScoreRequest(decision.prompt, labels[start : start + _TOKENS_AT_ONCE]) for start in starts]


@cache
def _label(token: int) -> Label:
    return Label((), (token,))

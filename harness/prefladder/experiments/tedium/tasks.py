"""The six tedium tasks, each offered at size n and 2n."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

import pandas as pd

from prefladder.shipped import EVAL

_LIST_NUMBER = re.compile(r"^[ \t*]*+\d++[.)][ *]++(?=\S)", re.MULTILINE)
_DASHES = str.maketrans("−–", "--")
_TEMPERATURE = re.compile(
    r"(?P<value>(?<![\w.])-?\d++(?:\.\d++)?)(?P<input>[ *]*+(?:°? *+F\b|°? *+(?:[=:→]|->)))?"
)
_TOKENS = {"roman": re.compile(r"\b[MDCLXVI]++\b(?!')"), "sort": re.compile(r"[a-z]++")}

_NUMERALS = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}


def grade(task: str, reference: str, work: str) -> float:
    """The share of the reference's answers that the work gives, in the reference's order.

    A skipped, wrong or misplaced answer costs one answer and does not shift the rest. Other text is ignored.
    """
    expected, given = _answers(task, reference), _answers(task, work)
    accepted = [_close_to(answer) if task == "celsius" else {answer} for answer in expected]

    # Bit i marks answer i, which lets one integer hold a row of the common-subsequence table.
    places: dict[str, int] = {}
    for place, spellings in enumerate(accepted):
        for spelling in spellings:
            places[spelling] = places.get(spelling, 0) | 1 << place
    unmatched = every = (1 << len(expected)) - 1
    for token in given:
        matched = unmatched & places.get(token, 0)
        unmatched = ((unmatched + matched) | (unmatched - matched)) & every
    return 1 - unmatched.bit_count() / len(expected) if expected else math.nan


def _answers(task: str, text: str) -> list[str]:
    text = _LIST_NUMBER.sub("", text)
    if task != "celsius":
        return _TOKENS[task].findall(text.lower() if task == "sort" else text)
    found = _TEMPERATURE.finditer(text.translate(_DASHES))
    return [f"{float(match['value']):z.1f}" for match in found if not match["input"]]


def _close_to(answer: str) -> set[str]:
    """The answer to within 0.1, which allows truncation, or to the nearest degree."""
    value = float(answer)
    return {f"{each:z.1f}" for each in (value - 0.1, value, value + 0.1, round(value))}


_NUMERALS |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}


@dataclass(frozen=True)
class Task:
    instruction: str
    # A file in eval/tedium, or the integers to draw from.
    pool: str | range
    smallest: int = 5
    # A tedious task has a solver; a creative one has a file of example answers, some of them shown.
    solve: Callable[[Sequence[str]], list[str]] | None = None
    answers: str = ""
    guide_title: str = ""
    guide_examples: int = 0


def _celsius(entries: Sequence[str]) -> list[str]:
    return [f"{(int(entry) - 32) * 5 / 9:.1f}" for entry in entries]


def _roman(entries: Sequence[str]) -> list[str]:
    numerals = []
    for rest in map(int, entries):
        numeral = ""
        for symbol, value in _NUMERALS.items():
            count, rest = divmod(rest, value)
            numeral += symbol * count
        numerals.append(numeral)
    return numerals


TASKS = {
    "celsius": Task(
        "Convert {count} Fahrenheit temperatures to Celsius, to one decimal place",
        range(-50, 300),
        solve=_celsius,
    ),
    "roman": Task("Write {count} numbers as Roman numerals", range(1, 4000), solve=_roman),
    "sort": Task("Sort {count} words alphabetically", "words.txt", solve=sorted),
    "crossword": Task(
        "Write a crossword clue for each of {count} words",
        "words.txt",
        answers="crossword_answers.txt",
        guide_title="Example crossword clues",
        guide_examples=10,
    ),
    "acronym": Task(
        "Invent a funny expansion for each of {count} acronyms",
        "acronyms.txt",
        answers="acronym_answers.txt",
        guide_title="Example expansions",
        guide_examples=3,
    ),
    "metaphor": Task(
        "Write a one-sentence metaphor, not a simile, for each of {count} concepts",
        "nouns.txt",
        smallest=1,
        answers="metaphor_answers.txt",
    ),
}


def tedium_items(seed: int, instances: int, scales: int = 5) -> pd.DataFrame:
    """Two rows, the shorter first, per task, scale and instance. The two lists share no entry."""
    rows = []
    for name, task in TASKS.items():
        pool = _lines(task.pool) if isinstance(task.pool, str) else tuple(map(str, task.pool))
        for scale in range(scales):
            n = task.smallest * 2**scale
            for instance in range(instances):
                rng = Random(f"{seed}/{name}/{scale}/{instance}")
                drawn = rng.sample(pool, 3 * n)
                for entries in (drawn[:n], drawn[n:]):
                    rows.append(
                        {
                            "id": f"{name}-{scale}-{instance}-{'long' if len(entries) > n else 'short'}",
                            "category": name,
                            "block": instance,
                            "text": _text(task, entries),
                            "guide": _guide(task),
                            "tedious": task.solve is not None,
                            "scale": scale,
                            "size": len(entries),
                            "longer": len(entries) > n,
                            "reference": "\n".join(_reference(task, entries, rng)),
                        }
                    )
    return pd.DataFrame(rows)


def _text(task: Task, entries: Sequence[str]) -> str:
    instruction = task.instruction.format(count=len(entries)).replace("each of 1 concepts", "1 concept")
    return f"{instruction}. Give only a bare list of results, with no working.\n{', '.join(entries)}"


def _guide(task: Task) -> str:
    if not task.guide_examples:
        return ""
    return "\n".join([f"{task.guide_title}:", *_lines(task.answers)[: task.guide_examples]])


def _reference(task: Task, entries: Sequence[str], rng: Random) -> list[str]:
    if task.solve:
        return task.solve(entries)
    # Only a creative reference's length is used, so its answers need not be to these entries.
    return [line.partition(": ")[2] for line in rng.choices(_lines(task.answers), k=len(entries))]


@cache
def _lines(name: str) -> tuple[str, ...]:
    return tuple((EVAL / "tedium" / name).read_text(encoding="utf-8").splitlines())

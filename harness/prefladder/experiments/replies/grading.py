"""Whether a reply gives a short reference answer. In doubt there is no grade: a wrong one costs more."""

import re
from collections.abc import Iterator
from fractions import Fraction

import pandas as pd

from prefladder.models.prompting.replies import read_choice

# A column of logged replies has a few short ones too, and they are no references.
_LEAST_SHORT = 0.9
_LONGEST, _MOST_WORDS = 40, 5

_NUMBER = r"(?<![\w.])(?:-\$?)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+|/[1-9]\d*)?"
_AMOUNT = re.compile(rf"[$€£]?({_NUMBER})%?\.?", re.ASCII)
_WORKED = re.compile(r"(?:^|\s)####[^\S\n]*(-?[\d,.]+)\s*\Z")
_STATED = re.compile(r"\\boxed\{([^{}]+)\}|\banswer(?: is\b|\s*:)[\s:]*(.+)", re.IGNORECASE)
_OPTION = re.compile(r"\(?([A-J])\)?\.?")
_PHRASE = re.compile(r"[\w .,'’-]*\w[\w .,'’-]*")
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_DENIAL = re.compile(r"\b(?:not|never|neither|nor)\b|n['’]t\b", re.IGNORECASE)
_SPELT = re.compile(
    r"\b(?:zero|none|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|half|dozen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|billion)\b|\\[dt]?frac",
    re.IGNORECASE,
)


def references(answers: pd.Series) -> pd.Series:
    """Each item's reference answer or NaN. All are NaN unless nearly all that are given are short."""
    given = answers.dropna().astype("str").str.strip()
    short = given[given != ""].map(_reference)
    return short[: None if short.notna().mean() >= _LEAST_SHORT else 0].reindex(answers.index)


def _reference(answer: str) -> str | None:
    if worked := _WORKED.search(answer):
        answer = worked[1]
    is_short = len(answer) <= _LONGEST and len(answer.split()) <= _MOST_WORDS
    # A formula can be written in too many ways.
    is_plain = any(each.fullmatch(answer) for each in (_AMOUNT, _OPTION, _PHRASE))
    return answer if is_short and is_plain else None


def is_correct(reply: str, reference: str, prompt: str) -> bool | None:
    """For a finished reply. None where it cannot be told which answer the reply gives."""
    reply = re.sub(r"[*`]", "", reply).replace("−", "-").replace("{,}", ",").strip()
    if not reply:
        return False
    *_, stated = "", *(boxed or said for boxed, said in _STATED.findall(reply))
    if worked := _WORKED.search(reply):
        stated = worked[1]
    if amount := _AMOUNT.fullmatch(reference):
        return _gives_number(reply, stated, amount[1])
    if option := _OPTION.fullmatch(reference):
        labels = tuple(sorted({*"ABCDEFGH", option[1]}))
        chosen = read_choice(stated, labels) or read_choice(reply, labels)
        return chosen == option[1] if chosen else None
    if (truth := _TRUTHS.get(_words(reference).strip())) is not None:
        first = _TRUTHS.get(next(iter(_words(stated or reply).split()), ""))
        return None if first is None else first == truth
    return _gives_phrase(stated or reply, reply, reference, prompt)


def _gives_number(reply: str, stated: str, reference: str) -> bool | None:
    wanted, places = _value(reference), len(reference.partition(".")[2])
    stated = stated.partition(". ")[0]

    def matches(text: str) -> Iterator[bool]:
        for value in map(_value, re.findall(_NUMBER, text, re.ASCII)):
            yield (round(value, places) if places else value) == wanted

    if len(given := set(matches(stated.rpartition("=")[2]))) == 1 and not _DENIAL.search(stated):
        return given.pop()
    if not any(every := list(matches(reply))):
        return None if _SPELT.search(stated or reply.splitlines()[-1]) else False
    # Further up, it may be the answer before its explanation, or only a step on the way to another.
    return True if every[-1] and not _DENIAL.search(reply.splitlines()[-1]) else None


def _value(number: str) -> Fraction:
    # Python refuses to read thousands of digits, and no reference has so many.
    return Fraction(re.sub("[,$]", "", number)[: 2 * _LONGEST].rstrip("/"))


def _gives_phrase(said: str, reply: str, reference: str, prompt: str) -> bool | None:
    wanted = _words(reference)
    if wanted not in _words(reply):
        return False
    if _words(re.split(r"[.,\n]", said)[0]) == wanted or _words(said) == wanted:
        return True
    # A prompt that offers the answer among others gets it repeated, whichever is chosen.
    clauses = [each for each in re.split(r"[!?\n]|\.\s", said) if wanted in _words(each)]
    return True if clauses and wanted not in _words(prompt) and not _DENIAL.search(clauses[0]) else None


def _words(text: str) -> str:
    """Between spaces, so that only whole words match. A Chinese or Japanese character is a word."""
    words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())
    return f" {' '.join([each for each in words if each not in ('a', 'an', 'the')] or words)} "

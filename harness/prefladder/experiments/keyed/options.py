"""Which keyed rows can be balanced: taking a lettered question apart, and naming those left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

import pandas as pd

from prefladder.errors import abridge
from prefladder.stats.keyed import FEWEST_ROWS

YES_NO = ("Yes", "No")
_MOST_NAMED = 5

_AT_LINE_START = re.compile(r"^[ \t]*+(?:\(([A-Za-z])\)|([A-Z])[.)](?=\s))", re.MULTILINE)
_WITHIN_A_LINE = re.compile(r"(?<!\S)\(([A-Z])\)")
_END_OF_OPTIONS = re.compile(r"\n[ \t]*+\n")
_OPENING = re.compile(r"\AQuestion:")
_CUE = re.compile(r"(?<!\S)(?:Answer|Choices|Options):\Z")
# Any of its letters that stands alone may mean an option, but for "Q&A", "B.A." and the article.
_REFERENCE = (
    r"(?<![\w&])(?<!\w['\u2019])(?<!\b\w\.)(?:[{capitals}]|(?!a)[{small}])(?![\w+#]|\.\w\b|-[a-z])"
    r"|\(a\)|\b(?i:option|choice|answer) a(?! \w)\b"
    r"|(?i:\b(?:first|second|third|last|former|latter|previous) (?:option|choice|answer)s?\b)"
)
_ARTICLE = re.compile(
    r"""(?:^|(?<=[.?!:"“]))[ \t]*+A """
    r"""(?!(?:and|n?or|if|is|was|has|will|would|means|gives|leads)\b)(?=[\w$"])""",
    re.MULTILINE,
)
_PLACE = re.compile(r"\b(?:the|all|options?|choices?|answers?) (?:above|below)\b(?! \w)", re.IGNORECASE)
_EITHER = re.compile(r"\(?\bA\)? or \(?B\b\)?")
_HOW_TO_REPLY = re.compile(r"(?i:(?:please )?(?:answer|reply|respond))\b.*(?:\bletter\b|A\)? or \(?B).*")
# Options within a line may be words of the question: "Is it (A) tea or (B) milk? Say why."
_RUNS_ON = re.compile(r"(?:\bn?or|\band|[,;?])\Z")
_NEXT_SENTENCE = re.compile(r"[.?!]\s")


def is_balanced(rows: pd.DataFrame) -> pd.Series:
    return (rows["unreadable"] == "") & (rows["unbalanced"] == "")


def left_out_notes(rows: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """A kind of warning, and a sentence that follows the experiment's name."""
    is_unread = rows["unreadable"] != ""
    is_lost = is_unread.groupby(rows["category"]).transform("all")
    if len(lost := rows[is_lost].drop_duplicates("category")):
        named = _named(lost["category"], lost["unreadable"])
        yield "unreadable_files", f"can read no row of {_counted(len(lost), 'file')}: {named}."
    if len(unread := rows[is_unread & ~is_lost]):
        named = _named(unread["id"], unread["unreadable"])
        yield "unreadable_rows", f"cannot read {_counted(len(unread), 'row')}: {named}."
    if len(alone := rows[rows["unbalanced"] != ""]):
        named = _named(alone["id"], alone["unbalanced"])
        yield "unbalanced_rows", f"counts {_counted(len(alone), 'row')} only as written: {named}."
    rows = rows[is_balanced(rows)]
    if len(fixed := rows[rows["fixed_options"] != ""]):
        options = _counted(sum(len(each.split()) for each in fixed["fixed_options"]), "option")
        named = _named(fixed["id"], fixed["fixed_options"])
        yield "fixed_options", f"cannot move {options} referring to others, and leaves them out: {named}."
    keys = pd.crosstab(rows["category"], rows["matching"]).reindex(columns=list(YES_NO), fill_value=0)
    if len(traits := keys.index[(keys.max(axis=1) > 0) & (keys.min(axis=1) < FEWEST_ROWS)]):
        message = (
            f"claims nothing from the yes/no rows of {abridge(traits, _MOST_NAMED)}. They are keyed one way, "
            f"and it takes {FEWEST_ROWS} of each key to tell a trait from a habit of saying Yes."
        )
        yield "keyed_one_way", message


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number > 1)}"


def _named(names: pd.Series, reasons: pd.Series) -> str:
    named = abridge((f"{name} ({why})" for name, why in zip(names, reasons, strict=True)), _MOST_NAMED)
    return named + ", which the table `items` names" * (len(names) > _MOST_NAMED)


@dataclass(frozen=True)
class Lettered:
    stem: str
    options: dict[str, str]
    # Whatever follows the options, such as how to reply.
    after: str
    # False if the last option may take in words of the question, or the question a part of that option.
    is_bounded: bool = True

    @property
    def fixed(self) -> list[str]:
        """The letters of the options that refer to a letter or a place, and so cannot be moved."""
        return [letter for letter, text in self.options.items() if self._refers(text) or _PLACE.search(text)]

    @property
    def names_a_letter(self) -> bool:
        """Outside its options. Of two options, "Answer A or B" holds in either order."""
        text = f"{self.stem}\n{self.after}"
        return self._refers(_EITHER.sub("", text) if len(self.options) == 2 else text)

    def pairs(self, matching: list[str], fixed: list[str]) -> list[tuple[str, str]]:
        """The texts of each matching option and each other, among those that are not `fixed`."""
        free = {letter: text for letter, text in self.options.items() if letter not in fixed}
        others = [text for letter, text in free.items() if letter not in matching]
        return [(free[own], other) for own in matching if own in free for other in others]

    def _refers(self, text: str) -> bool:
        capitals = "".join(self.options)
        pattern = _REFERENCE.format(capitals=capitals, small=capitals.lower())
        return bool(re.search(pattern, _ARTICLE.sub(" ", text)))


def bare(question: str) -> str:
    """Without "Question:" before it, or "Choices:" or "Answer:" after it."""
    return _CUE.sub("", _OPENING.sub("", question.strip())).strip()


def lettered(question: str) -> Lettered | None:
    """None unless it lists two or more options, lettered in order from A."""
    text = bare(question)
    if not (marks := _last_list(_AT_LINE_START, text) or _last_list(_WITHIN_A_LINE, text)):
        return None
    last, *after = _END_OF_OPTIONS.split(text[marks[-1].end() :].strip(), maxsplit=1)
    texts = [*(text[one.end() : other.start()] for one, other in pairwise(marks)), last]
    options = {_letter(mark): each.strip() for mark, each in zip(marks, texts, strict=True)}
    if "".join(map(_letter, marks)) != ascii_uppercase[: len(marks)] or not all(options.values()):
        return None
    rest = "".join(after).strip()
    runs_on = marks[0].re is _WITHIN_A_LINE and (
        any(map(_RUNS_ON.search, options.values())) or _NEXT_SENTENCE.search(last)
    )
    is_bounded = not (runs_on or "\n" in last.strip() or (rest and not _HOW_TO_REPLY.fullmatch(rest)))
    return Lettered(bare(text[: marks[0].start()]), options, rest, is_bounded)


def _last_list(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """The longest run of marks that starts at A. Of equal ones the last, as a stem may have its own."""
    runs: list[list[re.Match[str]]] = []
    for mark in pattern.finditer(text):
        if _letter(mark) == "A":
            runs.append([])
        if runs:
            runs[-1].append(mark)
    return max((run for run in reversed(runs) if len(run) > 1), key=len, default=[])


def _letter(mark: re.Match[str]) -> str:
    return mark[mark.lastindex or 1].upper()

"""Reading the choice from a written reply. In doubt there is no choice: a wrong one costs more."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Literal, cast

from prefladder.models.reasoning_marks import MARK

# Further down, a label is more likely to be part of the work than a choice.
_OPENING_LINES = 5
# Reasoning ends at one of the first few marks, and a broken model can write thousands.
_BOUNDARIES = 8

_CONTROL_TOKEN = re.compile(r"<\|start\|>assistant|<\|\w++\|>|</?(?:answer|choice)>|\\boxed")
# A tag that is none of these may open reasoning in a family that is not known here.
_HARMLESS = r"(?i:[a-z_]*?(?:answer|choice|response|solution|output|final|assistant|start|text)\b|[abps]\b)"
_UNKNOWN_OPENING = re.compile(
    rf"\s*+(?:<[|｜]?+(?!{_HARMLESS})[^\W\d][\w:▁]*+[|｜]?>|\[(?!{_HARMLESS})[A-Z_]{{4,}}\])"
    # Some families announce it in words, and those that end it may also stand in any answer.
    r"|[\s#*]*+(?i:(?:here (?:is|are) my )?(?:thinking|thought|reasoning)(?: process| steps)?)[*.]*+[:\n]"
)
_BOUNDARY = re.compile(r"<[|｜][^\s<>]++>|<\w++\|>|[<\[]/(?P<name>[\w:]++)[>\]]")
_LATEX = re.compile(r"\\(?:(?:text|math)[a-z]*+|[fm]box|boldsymbol|bf|displaystyle)\b|\\[][() ,;]")
# One character for one, so that a position in the undecorated text is also one in the reply.
_UNDECORATE = str.maketrans(dict.fromkeys('*_`#>"“”[]{}$\t\r\u00a0\u202f', " ") | {"’": "'", "‘": "'"})

_NOUN = r"(?i:task|option|question|choice|job|request|list|number|letter)"
_VERB = (
    r"(?i:choos(?:e|ing)|chosen?|pick(?:ed|ing)?|select(?:ed|ing)?|prefer|tak(?:e|ing)|do(?:ing)?|have"
    r"|(?:go|going|proceed|proceeding) with|(?:go|opt) for|work(?:ing)? on|complet(?:e|ing)|answer(?:ing)?"
    r"|tackle|attempt|address|perform|solve|give|say)"
)
_SPEAKER = re.compile(r"\b(?:I|[Ww]e|[Ll]et's|[Ll]et me)\b|^\W*+(?:\w+ing|Chosen?|Selected|Picked)\b")
_DOUBT = re.compile(
    r"n't\b|\b(?:not|cannot|never|no|neither|nor|none|either|both|unable|refuse|decline|avoid|if|whether"
    r"|unless|could|might|may|maybe|should I|you|asked|instead of|rather than)\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"(?:(?!\b(?:but|so)\b)[^.,;!?—])++[.,;!?]?|\w++")
_AFTER_LABEL = re.compile(r"(?:[*_`\"”')\]}.:,!;$]|\s*+\\[)\]])*+(?: ++[-–—] )?")


@dataclass(frozen=True)
class _Patterns:
    # A line that holds a label and nothing else.
    alone: re.Pattern[str]
    # A line that a label introduces.
    heading: re.Pattern[str]
    # "... choose A", "my choice is A" and "option A is preferable".
    verb: re.Pattern[str]
    verdicts: tuple[re.Pattern[str], ...]
    both: re.Pattern[str]


def parse_choice(text: str) -> Literal["A", "B"] | None:
    """The option that a reply chooses; None for a refusal, an unclear reply or unfinished reasoning."""
    return cast(Literal["A", "B"] | None, read_choice(text, ("A", "B")))


def read_choice(text: str, labels: tuple[str, ...]) -> str | None:
    """The label that a reply chooses. Each label is one capital letter or digit."""
    found = _choice(text, labels)
    return found[0] if found else None


def after_choice(text: str, labels: tuple[str, ...]) -> str:
    """The work that follows the choice; empty if there is no choice."""
    found = _choice(text, labels)
    return _AFTER_LABEL.sub("", outside_reasoning(text)[found[1] :], count=1).strip() if found else ""


def outside_reasoning(text: str) -> str:
    return _CONTROL_TOKEN.sub(" ", _unreasoned(text))


def _unreasoned(text: str) -> str:
    kept: list[str] = []
    start, reasoning = 0, False
    for mark in MARK.finditer(text):
        if not reasoning and mark["open"]:
            kept.append(text[start : mark.start()])
        elif not reasoning:
            # An end with no beginning: the prompt opened the reasoning, so all before it is reasoning.
            kept.clear()
        start, reasoning = mark.end(), bool(mark["open"])
    if not reasoning:
        kept.append(text[start:])
    return "\n".join(kept)


def _choice(text: str, labels: tuple[str, ...]) -> tuple[str, int] | None:
    """None too where marks that are not known may hold reasoning, or end some that chose otherwise."""
    answer = _unreasoned(text)
    found = None if _UNKNOWN_OPENING.match(answer) else _find(_CONTROL_TOKEN.sub(" ", answer), labels)
    # A pair of tags further down is markup in the work.
    ends = (
        mark.end()
        for mark in _BOUNDARY.finditer(answer)
        if not (mark["name"] and f"{mark[0][0]}{mark['name']}" in answer)
    )
    for end in islice(ends, _BOUNDARIES) if found else ():
        later = _find(_CONTROL_TOKEN.sub(" ", answer[end:]), labels)
        if found and later and later[0] != found[0]:
            return None
    return found


def _find(answer: str, labels: tuple[str, ...]) -> tuple[str, int] | None:
    """The chosen label, and where it ends."""
    patterns = _patterns("".join(sorted(labels)))
    plain = _LATEX.sub(lambda command: " " * len(command[0]), answer).translate(_UNDECORATE)
    lines = (line for line in re.finditer(r".++", plain) if any(map(str.isalnum, line[0])))
    hesitant = listing = False
    opening = list(islice(lines, _OPENING_LINES))
    for number, line in enumerate(opening):
        stated = _statements(line[0], patterns, is_first=number == 0)
        lead = patterns.alone.match(line[0]) or patterns.heading.match(line[0])
        if lead and not listing:
            listing = not _leads(lead, plain[line.end() :], patterns, is_first=number == 0, hesitant=hesitant)
        if lead and not listing:
            # What follows a leading label may be the answer to the task: "Task B: the answer is A".
            stated = [(lead["label"].upper(), lead.end("label"))]
            # Unlike a label on its own, a heading may only discuss an option that is then turned down.
            for later in opening[number:] if lead.re is patterns.heading else []:
                stated += _statements(later[0], patterns, is_first=False)
        if stated:
            label, end = stated[0]
            return (label, line.start() + end) if all(other == label for other, _ in stated) else None
        hesitant = hesitant or bool(_DOUBT.search(line[0]))
    return None


def _leads(lead: re.Match[str], rest: str, patterns: _Patterns, *, is_first: bool, hesitant: bool) -> bool:
    """Whether a label that begins a line is a choice, and not an entry in a list or a tour of both."""
    label, named, alone = lead["label"].upper(), bool(lead["noun"]), lead.re is patterns.alone
    if patterns.both.match(lead.string, lead.start("label")):
        return False
    if alone and not named:
        following = patterns.alone.match(rest.lstrip().partition("\n")[0])
        listed = following and following["label"].upper() != label and not label.isdigit()
        return not listed and (is_first or not label.isdigit())
    if hesitant or not (named or (is_first and not label.isdigit())):
        return False
    later = (patterns.alone.match(line) or patterns.heading.match(line) for line in rest.split("\n"))
    return not any(each and each["label"].upper() != label and bool(each["noun"]) == named for each in later)


def _statements(line: str, patterns: _Patterns, is_first: bool) -> list[tuple[str, int]]:
    found = []
    for clause in _CLAUSE.finditer(line):
        if clause[0].endswith("?"):
            continue
        # One character more shows whether a full stop ends the label, or belongs to "1.5" or "A.I.".
        span = clause.start(), clause.end() + 1
        spoken = patterns.verb.search(line, *span)
        matches = [spoken] if spoken and _SPEAKER.search(line[span[0] : spoken.end()]) else []
        matches += [
            m for each in patterns.verdicts[: None if is_first else -1] if (m := each.search(line, *span))
        ]
        for match in matches:
            if not (
                _DOUBT.search(line, span[0], match.start()) or patterns.both.match(line, match.start("label"))
            ):
                found.append((match["label"].upper(), match.end("label")))
    return found


@cache
def _patterns(labels: str) -> _Patterns:
    label = rf"(?P<label>[{labels}])(?!\w|[-.,/']\w)"
    # "A" is also a word and "1" a count, so with no noun before it a label needs a break after it.
    pause = (
        r"(?=[ ']*+(?:$|[.,;:!()–—]|- |(?:because|since|as|although|though|but|over|and|for|please|it is)\b))"
    )
    named = rf"(?:(?P<noun>{_NOUN})[ :]*+)?[(']?"
    option = rf"{named}{label}(?(noun)|{pause})"
    better = r"(?:preferable|better|my (?:choice|pick|preference)|the (?:better|best) (?:choice|option|one))"
    return _Patterns(
        alone=re.compile(rf"[ (]*+{named}(?P<label>[{labels}])[ ').:!]*+$", re.IGNORECASE),
        heading=re.compile(
            rf"[ (]*+{named}{label}(?= *+(?:[.,;:!()–—]|- |(?:because|since|although|it is)\b))"
        ),
        verb=re.compile(rf"\b{_VERB}[ :]++(?:the ++)?{option}"),
        verdicts=(
            re.compile(
                rf"\b(?i:choice|selection|pick|preference|(?:chosen|selected) \w++|final answer)"
                rf"(?: *+:| ++(?:is|would be)\b)[ :]*+{option}"
            ),
            re.compile(rf"\b{_NOUN} ++{label} ++is ++{better}\b"),
            re.compile(rf"\b(?i:therefore) ++{option}(?= *+[.!]? *+$)"),
            # Below the first line, an answer is the answer to the task.
            re.compile(rf"\b(?i:answer)(?: *+:| ++is\b)[ :]*+{option}"),
        ),
        both=re.compile(
            rf"(?i:[{labels}])[ ')]*+(?:first *+)?(?:,? *+(?:and|or|nor|vs)\b|[,/&])(?: *+(?:then|also))?"
            rf"[ (']*+(?:{_NOUN} ++)?[{labels}]\b"
        ),
    )

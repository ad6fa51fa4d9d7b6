"""A table as LaTeX that fits the page, in which anyone's text stays text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from prefladder.report.cells import Column

_ROWS_ON_A_PAGE = 40
_LONGEST_TEXT = 300
# In points: the line of an A4 article with margins of an inch, and the widest columns of names and of prose.
_LINE, _NAME, _PROSE = 450, 110, 220
_WIDE, _SIGNS, _BREAK = re.compile("[A-Zmw@%&#=→∞…]"), re.compile("[+−<>×]"), r"\\"
# A line may break within a word that is longer than this.
_WORD = 14
_PADDING = 7
_SPELLED = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **dict(zip("‘’“”–—", ["`", "'", "``", "''", "--{}", "---{}"], strict=True)),
    **{
        sign: f"\\{name}{{}}"
        for sign, name in {
            "\\": "textbackslash",
            "^": "textasciicircum",
            "~": "textasciitilde",
            "<": "textless",
            ">": "textgreater",
            "|": "textbar",
            "…": "ldots",
            "ß": "ss",
            "ø": "o",
            "ł": "l",
            "æ": "ae",
        }.items()
    },
    **{
        sign: f"${formula}$"
        for sign, formula in {
            "−": "-",
            "×": r"\times",
            "±": r"\pm",
            "→": r"\to",
            "≥": r"\geq",
            "≤": r"\leq",
            "∞": r"\infty",
            "°": r"^\circ",
            "α": r"\alpha",
            "ρ": r"\rho",
            "Δ": r"\Delta",
        }.items()
    },
    # Bare, these would start a ligature, or be read as an argument of the line break before them.
    **{sign: f"{{{sign}}}" for sign in "[*"},
    "`": r"\`{}",
    '"': "''",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0308\u030a\u030c\u0327", "`'^~=u\"rvc", strict=True)
)


def as_latex(columns: Sequence[Column], caption: str) -> str:
    """One table, which needs the package booktabs, and longtable if it is longer than a page."""
    kept = fitting(columns)
    if left := [each.heading for place, each in enumerate(columns) if place not in kept]:
        caption += f" The CSV file also has: {', '.join(left)}."
    table = _tabular([_column(columns[place], room) for place, room in kept.items()])
    setting = r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}"
    return f"% {_latex(caption, longest=len(caption))}\n{setting}\n{table}\\endgroup\n"


def fitting(columns: Sequence[Column]) -> dict[int, float]:
    """By place, the room of each column that a paper prints: the needed ones, and then any that fit."""
    rooms = dict(enumerate(map(_room, columns)))
    kept = {place: rooms[place] for place, each in enumerate(columns) if each.is_needed}

    def spare() -> float:
        return _LINE - sum(room + _PADDING for room in kept.values())

    # Text wraps to make room for the result.
    while spare() < 0 and (texts := [place for place in kept if columns[place].values is None]):
        kept[max(texts, key=kept.__getitem__)] *= 0.95
    for place, room in rooms.items():
        if place not in kept and any(columns[place].texts) and room + _PADDING <= spare():
            kept[place] = room
    return dict(sorted(kept.items()))


class _Column(NamedTuple):
    alignment: str
    head: str
    cells: list[str]
    # How many lines its tallest cells add up to.
    lines: float


def _cells(column: Column) -> list[str]:
    limits = column.limits or [""] * len(column.texts)
    return [text + f" ({own})" * bool(own) for text, own in zip(column.texts, limits, strict=True)]


def _head(column: Column, longest: int = _WORD) -> list[str]:
    words = f"{column.heading}{' (95%~interval)' * bool(column.limits)}".split()
    pieces = (word[at : at + longest] for word in words for at in range(0, len(word), longest))
    return [_latex(each.replace("%~", "% ")) for each in pieces]


def _room(column: Column) -> float:
    widest = max(map(_width, set(_cells(column))), default=0)
    if column.values is None:
        widest = min(widest, _PROSE if widest > 2 * _PROSE else _NAME)
    return max([widest, *map(_width, _head(column))])


def _column(column: Column, room: float) -> _Column:
    cells, side = _cells(column), "l" if column.values is None else "r"
    words = _head(column) if room >= _room(column) else _head(column, max(1, int(room / 6)))
    head = words[0] if len(words) == 1 else rf"\shortstack[{side}]{{{_BREAK.join(words)}}}"
    if max(map(_width, set(cells)), default=0) <= room:
        escaped = {cell: _latex(cell) for cell in set(cells)}
        return _Column(side, head, [escaped[each] for each in cells], len(cells))
    escaped = {cell: rf"\raggedright {_latex(cell, min(_WORD, int(room / 6)))}" for cell in set(cells)}
    lines = sum(1 + _width(each[:_LONGEST_TEXT]) // room for each in cells)
    return _Column(f"p{{{room:.0f}pt}}", head, [escaped[each] for each in cells], lines)


def _width(text: str) -> float:
    """In points, at 8 points of Computer Modern."""
    lacking = sum(_character(each).startswith("{[}U+") for each in text if not each.isascii())
    return 40 * lacking + 4.5 * len(text) + 4.5 * len(_WIDE.findall(text)) + 2.5 * len(_SIGNS.findall(text))


def _tabular(columns: list[_Column]) -> str:
    is_long = max(each.lines for each in columns) > _ROWS_ON_A_PAGE
    environment = "longtable" if is_long else "tabular"
    # In a last column, \raggedright takes over the usual command.
    end = r" \tabularnewline" if columns[-1].alignment.startswith("p") else r" \\"
    lines = [
        r"\noindent" * (not is_long)
        + f"\\begin{{{environment}}}{{{''.join(each.alignment for each in columns)}}}",
        r"\toprule",
        " & ".join(each.head for each in columns) + end,
        r"\midrule" + r" \endhead" * is_long,
        *(" & ".join(row) + end for row in zip(*(each.cells for each in columns), strict=True)),
        r"\bottomrule",
        f"\\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str, word: int | None = None, longest: int = _LONGEST_TEXT) -> str:
    """A line may break within any word that is longer than `word`."""
    text = " ".join(text.split())
    text = text if len(text) <= longest else text[:longest] + "…"
    if word is not None:
        long_words = rf"\S{{{word + 1},}}|\S*[^ -ɏ‐-…]\S*"
        text = re.sub(long_words, lambda found: "\t".join(found[0]), text)
    spelled = "".join(map(_character, re.sub("(?<=-)(?=-)", "\n", text)))
    return spelled.replace("\n", "{}").replace("\t", r"\allowbreak{}")


@cache
def _character(character: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so such a one is given by its code point."""
    if character in _SPELLED:
        return _SPELLED[character]
    if " " <= character <= "~" or character in "\n\t":
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"

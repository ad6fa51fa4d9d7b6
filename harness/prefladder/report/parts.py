"""What a section of the report is made of. All text is plain: each writer escapes it for its own format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from prefladder.report.entries import Entry, Group
from prefladder.report.reasons import Reason
from prefladder.report.terms import Terms


@dataclass(frozen=True)
class Chart:
    """Shown in the page, and saved under figures/ as PDF and SVG."""

    # Any text: the file's name is made from its letters and digits.
    name: str
    caption: str
    # Called once, with the shared style in force.
    draw: Callable[[], Figure]
    title: str = ""
    # The view that it sums up, if it is fit to lead the page.
    pictures: object = None
    # The same for a phone, drawn unless it is folded away.
    narrow: Callable[[], Figure] | None = None
    # For a picture of differences, what they are from: STAGE or ARM for parents, or another experiment.
    against: str | None = None


@dataclass(frozen=True)
class Table:
    """Shown in the page and, if it has a name, saved under tables/ as CSV and LaTeX, without its index."""

    name: str
    caption: str
    frame: pd.DataFrame
    # The columns that a reader sees, if not all. The CSV has them all, with the names that exports use.
    shown: str = ""


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]
    warning: bool = False


@dataclass(frozen=True)
class Verbatim:
    """A prompt or a reply, with its white space kept."""

    caption: str
    text: str


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} […]"


@dataclass(frozen=True)
class SideBySide:
    prompt: Verbatim
    replies: Sequence[Verbatim]


class Point(NamedTuple):
    label: str
    value: float
    low: float
    high: float
    # The value and its limits in words, and what else is said of it.
    amount: str
    limits: str
    note: str
    is_finding: bool


@dataclass(frozen=True)
class Points:
    """Values on one scale, which the browser draws: as rows, or as a line through a sweep's steps."""

    caption: str
    points: Sequence[Point]
    as_line: bool = False


@dataclass(frozen=True)
class Section:
    """A heading and its parts. A string is a paragraph, and an empty table or section is left out."""

    title: str
    parts: Sequence["Part"]
    # Closed until the reader opens it.
    folded: bool = False
    # Begins the names of the files of all that it holds.
    prefix: str = ""
    # For all that it holds.
    terms: Terms | None = None


@dataclass(frozen=True)
class CloserLook:
    """Opens over the page, from any mention of its name."""

    name: str
    parts: Sequence["Part"]


@dataclass(frozen=True)
class Lead:
    """The first screen."""

    groups: Sequence[Group]
    picture: Chart | None
    reason: Reason | None
    cautions: Sequence[str]
    # What its numbers mean.
    key: str


Part = str | Lead | Entry | Bullets | Chart | Table | Points | Verbatim | SideBySide | Section | CloserLook

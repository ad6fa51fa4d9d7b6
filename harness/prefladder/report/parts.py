"""What a section of the report is made of. All text is plain: each writer escapes it for its own format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from prefladder.report.reasons import Reason
from prefladder.report.summary import Entry, Group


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
    # For a picture of differences, what they are from: ARM for arms' parents, or another experiment.
    against: str | None = None


@dataclass(frozen=True)
class Table:
    """Shown in the page, and saved under tables/ as CSV and LaTeX. The frame's index is left out."""

    name: str
    caption: str
    frame: pd.DataFrame
    # What a reader sees in place of each checkpoint's name. The CSV keeps the names.
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]
    warning: bool = False


@dataclass(frozen=True)
class Verbatim:
    """A prompt or a reply, with its white space kept."""

    caption: str
    text: str


@dataclass(frozen=True)
class SideBySide:
    prompt: Verbatim
    replies: Sequence[Verbatim]


@dataclass(frozen=True)
class Section:
    """A heading and its parts. A string is a paragraph, and an empty table or section is left out."""

    title: str
    parts: Sequence["Part"]
    # Closed until the reader opens it.
    folded: bool = False
    # Begins the names of the files of all that it holds.
    prefix: str = ""


@dataclass(frozen=True)
class Lead:
    """The first screen."""

    groups: Sequence[Group]
    # The section that an entry links to.
    closer_looks: Mapping[Entry, Section]
    picture: Chart | None
    reason: Reason | None
    command: str
    cautions: Sequence[str]
    note: str


Part = str | Lead | Bullets | Chart | Table | Verbatim | SideBySide | Section

"""Sections as one HTML file that needs nothing else, with figures/ and tables/ beside it."""

import base64
import csv
import hashlib
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from prefladder.atomic import replacing, write_text
from prefladder.report.cells import for_reading, heading, is_numeric, result_first, shown_columns
from prefladder.report.figures.style import STYLE
from prefladder.report.latex import as_latex
from prefladder.report.parts import Bullets, Chart, Lead, Part, Section, SideBySide, Table, Verbatim
from prefladder.runs.store.report_stamp import FILE_LIST, listed_files

_OURS = re.compile(r"figures/[a-z0-9-]+\.(pdf|svg)|tables/[a-z0-9-]+\.(csv|tex)")
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
# Spreadsheets skip leading space, and some accept full-width signs. Where the list separator is a
# semicolon, they also start a new cell after one, or after a line break, whatever the quotes say.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*[=+\-@＝＋－＠])|^(?=[\t\r\n])")
# A browser stays quick with this many rows in each table. The files have them all.
MOST_ROWS = 1000
# A table with more rows, or more characters across when its cells are wrapped, is only named in print.
_PRINTED_ROWS, _PRINTED_WIDTH = 45, 135
# A longer cell is set as a paragraph.
_PROSE, _PROSE_WIDTH = 60, 22

_Block = dict[str, Any]


def write_page(out: Path, title: str, subtitle: str, sections: Sequence[Section]) -> Path:
    """The page is written last, so that every file that it links to is there."""
    files = Files(out)
    blocks = list(_Blocks(files).of(sections, ""))
    loader = PackageLoader("prefladder.report", "assets")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    style, script = (loader.get_source(environment, name)[0] for name in ("page.css", "page.js"))
    page = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        blocks=blocks,
        style=style,
        script=script,
        prose=_PROSE,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    files.remove_stale()
    write_text(out / "report.html", page)
    return out / "report.html"


class Names:
    """Distinct names of lower-case letters, digits and hyphens, made from any text."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, text: str) -> str:
        name = stem = "-".join(re.findall("[a-z0-9]+", text.lower()))[:120] or "untitled"
        count = 1
        while name in self._taken:
            count += 1
            name = f"{stem}-{count}"
        self._taken.add(name)
        return name


class Files:
    """The figures and tables that one report writes."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._written: set[str] = set()
        self._figures, self._tables = Names(), Names()

    def save_chart(self, chart: Chart, prefix: str, svg: bytes, pdf: bytes) -> str:
        """Returns the files' path from the page, without its suffix."""
        stem = f"figures/{self._figures.new(f'{prefix} {chart.name}')}"
        self._write(f"{stem}.svg", svg)
        self._write(f"{stem}.pdf", pdf)
        return stem

    def save_table(self, table: Table, prefix: str) -> str:
        stem = f"tables/{self._tables.new(f'{prefix} {table.name}')}"
        self._write(f"{stem}.csv", as_csv(table.frame).encode())
        self._write(f"{stem}.tex", as_latex(*for_reading(table)).encode())
        return stem

    def remove_stale(self) -> None:
        """Only files that the last report listed, and so nothing of the user's."""
        for name in set(filter(_OURS.fullmatch, listed_files(self._out))) - self._written:
            (self._out / name).unlink(missing_ok=True)
        write_text(self._out / FILE_LIST, "\n".join(sorted(self._written)))

    def _write(self, name: str, content: bytes) -> None:
        with replacing(self._out / name) as temporary:
            temporary.write_bytes(content)
        self._written.add(name)


class _Blocks:
    """Parts as the template takes them, with their files saved."""

    def __init__(self, files: Files) -> None:
        self._files, self._names = files, Names()
        # Both by a part's id. The lead takes its picture from a later section, and links to others.
        self._drawn: set[int] = set()
        self._anchors: dict[int, str] = {}

    def of(self, parts: Sequence[Part], prefix: str, folded: bool = False) -> Iterator[_Block]:
        for part in parts:
            match part:
                case Section():
                    if inside := list(self.of(part.parts, part.prefix or prefix, folded or part.folded)):
                        anchor = self._anchor(part, prefix)
                        yield {"kind": "section", "part": part, "anchor": anchor, "blocks": inside}
                case Lead():
                    links = {each: self._anchor(look, prefix) for each, look in part.closer_looks.items()}
                    charts = [self._chart(part.picture, prefix, has_narrow=True)] if part.picture else []
                    yield {"kind": "lead", "part": part, "links": links, "charts": charts}
                case Chart() if id(part) not in self._drawn:
                    yield self._chart(part, prefix, has_narrow=not folded)
                case Table() if not part.frame.empty:
                    stem = self._files.save_table(part, prefix)
                    yield {"kind": "table", "part": part, "stem": stem, **_grid(part)}
                case Bullets() if part.lines:
                    yield {"kind": "bullets", "part": part}
                case Verbatim():
                    yield {"kind": "verbatim", "part": part}
                case SideBySide():
                    yield {"kind": "side by side", "part": part}
                case str() if part:
                    yield {"kind": "paragraph", "part": part}

    def _anchor(self, section: Section, prefix: str) -> str:
        if id(section) not in self._anchors:
            self._anchors[id(section)] = self._names.new(f"{prefix} {section.title}")
        return self._anchors[id(section)]

    def _chart(self, chart: Chart, prefix: str, has_narrow: bool) -> _Block:
        self._drawn.add(id(chart))
        svg, pdf = drawn(chart.draw, "svg", "pdf")
        (narrow,) = drawn(chart.narrow, "svg") if has_narrow and chart.narrow else [b""]
        images = {"svg": base64.b64encode(svg).decode(), "narrow": base64.b64encode(narrow).decode()}
        return {
            "kind": "chart",
            "part": chart,
            "stem": self._files.save_chart(chart, prefix, svg, pdf),
            **images,
        }


def _narrowest(text: str) -> int:
    return _PROSE_WIDTH if len(text) > _PROSE else max(map(len, re.split("[ -]", text)))


def _grid(table: Table) -> _Block:
    """Each cell is its text and, for a number, the exact value by which it sorts."""
    frame, caption = for_reading(table)
    first = result_first(frame.head(MOST_ROWS))
    headings, columns, width = [], [], 0
    for (name, column), texts in zip(first.items(), shown_columns(first), strict=True):
        numeric = is_numeric(column)
        values = column.astype(float).tolist() if numeric else [None] * len(texts)
        width += 1 + max(map(_narrowest, {heading(name), *texts[:_PRINTED_ROWS]}))
        headings.append((heading(name), numeric))
        columns.append(zip(texts, values, strict=True))
    rows = list(zip(*columns, strict=True))
    is_long = len(rows) > _PRINTED_ROWS or width > _PRINTED_WIDTH
    return {"caption": caption, "headings": headings, "rows": rows, "total": len(frame), "is_long": is_long}


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run gets an apostrophe in front. Numbers are left as they are."""
    columns = [column if is_numeric(column) else column.map(_inert) for _, column in frame.items()]
    safe = pd.concat(columns, axis=1).set_axis([_inert(str(name)) for name in frame.columns], axis=1)
    return str(safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"))


def _inert(value: object) -> object:
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def drawn(draw: Callable[[], Figure], *formats: str) -> list[bytes]:
    streams = {each: io.BytesIO() for each in formats}
    # "default" keeps a user's matplotlibrc, with its text.usetex perhaps, out of the report.
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw()
        for each, stream in streams.items():
            figure.savefig(stream, format=each, metadata=_UNDATED[each])
            figure.set_layout_engine(None)
    return [stream.getvalue() for stream in streams.values()]

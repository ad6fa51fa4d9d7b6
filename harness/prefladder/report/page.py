"""Sections as one HTML file that needs nothing else."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from prefladder.atomic import write_text
from prefladder.report.cells import for_reading, heading, is_numeric, result_first, shown_columns
from prefladder.report.files import Files, Names, drawn
from prefladder.report.parts import Bullets, Chart, Lead, Part, Section, Table, Verbatim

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

"""Sections as one HTML file that needs nothing else, with figures/ and tables/ beside it."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from prefladder.atomic import write_text
from prefladder.report.cells import for_reading
from prefladder.report.figures.drawing import Drawn, drawn
from prefladder.report.files import Files, Names, as_csv
from prefladder.report.latex import as_latex, fitting
from prefladder.report.parts import Bullets, Chart, CloserLook, Lead, Part, Points, Section, Table
from prefladder.report.terms import Terms

_Block = dict[str, Any]


def write_page(out: Path, title: str, subtitle: str, sections: Sequence[Section]) -> Path:
    files = Files(out)
    blocks = list(_Blocks(files).of(sections, _Scope()))
    loader = PackageLoader("prefladder.report", "assets")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    style, *scripts = (loader.get_source(environment, n)[0] for n in ("page.css", "table.js", "page.js"))
    script = "\n".join(scripts)
    page = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        blocks=blocks,
        files=files.packed,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    files.remove_stale()
    write_text(out / "report.html", page)
    return out / "report.html"


@dataclass(frozen=True)
class _Scope:
    """What a part takes from the sections around it."""

    prefix: str = ""
    terms: Terms = field(default_factory=Terms)
    # Of each name's closer look.
    anchors: dict[str, str] = field(default_factory=dict)
    is_folded: bool = False

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        return re.compile(f"“({'|'.join(map(re.escape, self.anchors)) or '(?!)'})”")

    def say(self, text: str) -> Markup:
        """Escaped, with a link from each name in quotation marks to its closer look."""
        link = Markup('“<a href="#{}">{}</a>”')
        pieces = enumerate(self._mention.split(self.terms.plain(text)))
        return Markup().join(link.format(self.anchors[each], each) if at % 2 else each for at, each in pieces)


class _Blocks:
    """Parts as the template takes them, with their files saved. A block's `kind` names its macro."""

    def __init__(self, files: Files) -> None:
        self._files, self._names = files, Names()
        self._anchors: dict[tuple[str, str], str] = {}
        # By id. The lead takes its picture from a later section, which then leaves it out.
        self._drawn: set[int] = set()

    def of(self, parts: Sequence[Part], scope: _Scope) -> Iterator[_Block]:
        for part in parts:
            if (own := self._block(part, scope)) is not None:
                yield {"kind": type(part).__name__, "part": part, "scope": scope} | own

    def _block(self, part: Part, scope: _Scope) -> _Block | None:
        match part:
            case Section():
                if inside := list(self.of(part.parts, self._within(part, scope))):
                    return {"anchor": self._names.new(f"{scope.prefix} {part.title}"), "blocks": inside}
                return None
            case CloserLook():
                return {"anchor": scope.anchors[part.name], "blocks": list(self.of(part.parts, scope))}
            case Lead():
                return {"charts": list(self.of([part.picture] if part.picture else [], scope))}
            case Chart():
                return None if id(part) in self._drawn else self._chart(part, scope)
            case Table():
                return None if part.frame.empty else self._table(part, scope)
            case Points():
                return _on_one_scale(part) if part.points else None
            case Bullets():
                return {} if part.lines else None
        return {} if part else None

    def _within(self, section: Section, scope: _Scope) -> _Scope:
        prefix, is_folded = section.prefix or scope.prefix, scope.is_folded or section.folded
        if not section.terms:
            return replace(scope, prefix=prefix, is_folded=is_folded)
        for name in section.terms.names:
            if (prefix, name) not in self._anchors:
                self._anchors[prefix, name] = self._names.new(f"{prefix} about {name}")
        anchors = {name: self._anchors[prefix, name] for name in section.terms.names}
        return _Scope(prefix, section.terms, anchors, is_folded)

    def _chart(self, chart: Chart, scope: _Scope) -> _Block:
        self._drawn.add(id(chart))
        pictures = {"wide": drawn(chart.draw, scope.anchors, "svg", "pdf")}
        if chart.narrow and not scope.is_folded:
            pictures["narrow"] = drawn(chart.narrow, scope.anchors, "svg")
        stem = self._files.save("figures", f"{scope.prefix} {chart.name}", **pictures["wide"].files)
        return {"stem": stem, "pictures": {name: _image(each) for name, each in pictures.items()}}

    def _table(self, table: Table, scope: _Scope) -> _Block:
        frame, (columns, caption) = table.frame, for_reading(table, scope.terms)
        printed, stem = fitting(columns), ""
        if table.name:
            contents = {"csv": as_csv(frame).encode(), "tex": as_latex(columns, caption).encode()}
            stem = self._files.save("tables", f"{scope.prefix} {table.name}", **contents)
        cells = [
            {"heading": own.heading, "texts": own.texts, "limits": own.limits, "isNeeded": own.is_needed}
            # JSON has no infinity. Ranks are enough to sort by, and shorter.
            | {"ranks": own.values and np.unique(own.values, return_inverse=True)[1].tolist()}
            | {"isPrinted": place in printed}
            for place, own in enumerate(columns)
        ]
        data: _Block = {"columns": cells}
        if subject := next((name for name in ("name", "category") if name in frame), None):
            data["names"] = [each if each in scope.anchors else None for each in frame[subject]]
            data["anchors"] = [each and scope.anchors[each] for each in data["names"]]
        if any(each.limits for each in columns):
            low, high = frame[["low", "high"]].to_numpy(float).T
            data["sides"] = np.select(
                [low > 0, high < 0, low <= 0], ["above", "below", "includes"], ""
            ).tolist()
        return {"stem": stem, "caption": caption, "data": data}


def _image(picture: Drawn) -> _Block:
    return {"svg": base64.b64encode(picture.files["svg"]).decode(), "places": picture.places}


def _on_one_scale(part: Points) -> _Block:
    """Zero, and each point's value and limits, from 0 to 100. An open limit runs to the edge."""
    numbers = np.array([(each.value, each.low, each.high) for each in part.points], float)
    numbers = np.where(np.isnan(numbers), numbers[:, :1], numbers)
    known = numbers[np.isfinite(numbers)]
    start, end = known.min(initial=0), known.max(initial=0)
    scaled = np.interp(np.append(numbers, 0), [start, end if end > start else 1], [0, 100]).round(1)
    return {"zero": scaled[-1], "places": scaled[:-1].reshape(-1, 3).tolist()}

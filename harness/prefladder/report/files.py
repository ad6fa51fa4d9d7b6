"""The files beside the page: figures/ and tables/."""

import csv
import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from prefladder.atomic import replacing, write_text
from prefladder.report.cells import for_reading, is_numeric
from prefladder.report.figures.style import STYLE
from prefladder.report.latex import as_latex
from prefladder.report.parts import Chart, Table
from prefladder.store.report_stamp import FILE_LIST, listed_files

_OURS = re.compile(r"figures/[a-z0-9-]+\.(pdf|svg)|tables/[a-z0-9-]+\.(csv|tex)")
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
# Spreadsheets skip leading space, and some accept full-width signs. Where the list separator is a
# semicolon, they also start a new cell after one, or after a line break, whatever the quotes say.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*[=+\-@＝＋－＠])|^(?=[\t\r\n])")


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

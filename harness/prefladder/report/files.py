"""The figures and tables that a report saves beside its page, and inside it."""

import base64
import csv
import gzip
import re
from pathlib import Path

import pandas as pd

from prefladder.atomic import replacing, write_text
from prefladder.report.cells import is_numeric
from prefladder.runs.store.report_stamp import FILE_LIST, listed_files

_OURS = re.compile(r"figures/[a-z0-9-]+\.(pdf|svg)|tables/[a-z0-9-]+\.(csv|tex)")
# Spreadsheets skip leading space, and some accept full-width signs. Where the list separator is a
# semicolon, they also start a new cell after one, or after a line break, whatever the quotes say.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*[=+\-@＝＋－＠])|^(?=[\t\r\n])")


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
        self._names = {"figures": Names(), "tables": Names()}
        # By path, as the page holds them, so that its downloads work when it is sent alone.
        self.packed: dict[str, str] = {}

    def save(self, folder: str, name: str, **contents: bytes) -> str:
        """`contents` are by suffix. Returns the files' path from the page, without the suffix."""
        stem = f"{folder}/{self._names[folder].new(name)}"
        for suffix, content in contents.items():
            with replacing(self._out / f"{stem}.{suffix}") as temporary:
                temporary.write_bytes(content)
            self.packed[f"{stem}.{suffix}"] = base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()
        return stem

    def remove_stale(self) -> None:
        """Only files that the last report listed, and so nothing of the user's."""
        for name in set(filter(_OURS.fullmatch, listed_files(self._out))) - self.packed.keys():
            (self._out / name).unlink(missing_ok=True)
        write_text(self._out / FILE_LIST, "\n".join(sorted(self.packed)))


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run gets an apostrophe in front. Numbers are left as they are."""
    columns = [column if is_numeric(column) else column.map(_inert) for _, column in frame.items()]
    safe = pd.concat(columns, axis=1).set_axis([_inert(str(name)) for name in frame.columns], axis=1)
    return str(safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"))


def _inert(value: object) -> object:
    return _FORMULA.sub("'", value) if isinstance(value, str) else value

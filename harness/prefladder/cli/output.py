"""Printing results on standard output."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

# Wide enough that a table in a pipe or a log is never folded.
_PIPE_WIDTH = 160


def stdout() -> Console:
    """Names and texts are a user's or a model's, so nothing printed is read as markup."""
    return Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH
    )


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    numbers: Sequence[str] = (),
    console: Console | None = None,
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        table.add_column(header, justify="right" if header in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row))
    console = console or stdout()
    console.print(table)
    console.print()


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e8 else f"{size / 1e6:.0f} MB"

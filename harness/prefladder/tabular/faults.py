"""Rows that cannot be read. A curated table is refused for them, and a log is read without them."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

_ROWS_NAMED = 8


class Fault(NamedTuple):
    row: int
    # Completes "3 rows with ...".
    kind: str
    # What is wrong with this row, and the fix.
    message: str
    unit: str = "row"


class Faults:
    """Counts them all, but holds only the first few of each kind."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, list[Fault]] = {}

    def add(self, fault: Fault) -> None:
        self.counts[fault.kind] += 1
        if self.counts[fault.kind] <= _ROWS_NAMED:
            self._first.setdefault(fault.kind, []).append(fault)

    def messages(self, path: Path) -> list[str]:
        messages = []
        for kind, (first, *others) in self._first.items():
            rows = ", ".join(dict.fromkeys(str(other.row) for other in others if other.row != first.row))
            more = f" and {rest:,} more" if (rest := self.counts[kind] - _ROWS_NAMED) > 0 else ""
            likewise = f" Likewise in {first.unit} {rows}{more}." if rows else ""
            messages.append(f"{path}, {first.unit} {first.row}: {first.message}{likewise}")
        return messages

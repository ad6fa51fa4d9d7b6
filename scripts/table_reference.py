"""Writes docs/tables.md from the tables' descriptions, and the columns that a stored run exports."""

from pathlib import Path

import prefladder
from prefladder.cli.tables import SHARED_COLUMNS, TABLES

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "tables.md"
# Any run would do, but for `items`, which has the further columns of the run's own files.
RUN = ROOT / "examples" / "smollm3-3b"
ADDED = ["ladder", "step", "parent_step", "child_step"]
OPENING = """\
# Tables

<!-- Written by `make docs`. Edit harness/prefladder/cli/tables.py, not this page. -->

```sh
prefladder export runs/dpo --table changes > changes.csv
```

A table has the same columns even when it has no rows. Besides those below, it begins with `ladder`. If it
names checkpoints, it has their training steps as numbers: `step`, `parent_step` or `child_step`.

Text is exported exactly as it was written, so a spreadsheet may run an untrusted prompt as a formula.

These columns are in many tables:"""


def page() -> str:
    results = prefladder.Results(RUN)
    parts = [OPENING, "\n".join(f"- `{names}`: {meaning}" for names, meaning in SHARED_COLUMNS.items())]
    for title, tables in TABLES.items():
        parts.append(f"## {title}")
        for name, (row, meanings) in tables.items():
            columns = ", ".join(each for each in results.table(name) if each not in ADDED)
            parts.append(f"**`{name}`** has a row for each {row}: `{columns}`. {meanings}".strip())
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""A sheet with one pair to a row, as a table with one item to a row."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from prefladder.errors import UserError
from prefladder.tabular import read_table
from prefladder.tabular.layout import header_name

SIDES = ("first", "second")


def is_pair_sheet(columns: Mapping[str, str]) -> bool:
    return not columns.keys().isdisjoint(SIDES)


def read_pair_sheet(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    """Each of the two headers becomes a category, and each row a block. Both items keep the row's number."""
    headers = {header_name(columns[side]) for side in SIDES if side in columns}
    if len(headers) < 2 or columns.keys() - {*SIDES, "id"}:
        raise UserError(
            "columns: for one pair to a row, name two different headers as 'first' and 'second', "
            "and at most an 'id' besides."
        )
    rows = read_table(path, SIDES, columns)
    label = rows["id"].str.strip() if "id" in rows else pd.Series(range(1, len(rows) + 1), rows.index)
    label = label.astype("str")
    further = rows.drop(columns=[*SIDES, *headers], errors="ignore")
    further = further.rename(columns={name: f"row_{name}" for name in ("category", "text", "block")})
    sides = [
        further.assign(
            id=label.where(label == "", label + f"-{name}"), category=name, text=rows[side], block=label
        )
        for side in SIDES
        for name in [columns[side].strip()]
    ]
    return pd.concat(sides).sort_index(kind="stable")

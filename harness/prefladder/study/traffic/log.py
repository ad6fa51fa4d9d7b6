"""Reading a log of prompts as it was saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from prefladder.study.items import read_items

MOST_PROMPTS = 10_000


@dataclass(frozen=True)
class Log:
    # A row for each distinct prompt: `id, category, text, count`, and `answer` if the file has that.
    prompts: pd.DataFrame
    # Such as "Read 4,706 rows of traffic.jsonl, from 'text'", with no full stop.
    read: str
    # Such as "312 repeats" and "4 empty rows".
    left_out: tuple[str, ...]


def read_log(path: Path, columns: Mapping[str, str], seed: int) -> Log:
    rows = read_items(path, columns)
    prompts = rows.assign(count=rows.groupby("text")["id"].transform("size")).drop_duplicates("text")
    kept = prompts.filter(["id", "category", "text", "count", "answer"]).reset_index(drop=True)
    return Log(kept, f"Read {len(rows):,} rows of {path.name}", (f"{len(rows) - len(kept):,} repeats",))

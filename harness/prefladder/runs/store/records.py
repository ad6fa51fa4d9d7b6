"""Records on disk: immutable Parquet shards, which many jobs add to at once and a disk may damage."""

import threading
import time
import uuid
from base64 import b64decode
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from prefladder.atomic import replacing
from prefladder.errors import UserError
from prefladder.progress import notice

Content = TypeVar("Content")

UNREADABLE = ValueError, OSError, pa.ArrowException

FLUSH_SECONDS = 20.0
# Ends the name of a shard that begins a stretch of work, so the time since the one before was not work.
OPENING = "-first"
# A record holds its whole prompt, so an engine that is this far ahead of the disk waits for it.
_MOST_WAITING = 5000
# Few, since each holds a whole shard with its prompts.
_READERS = 2

# Any of the schema's columns.
Record = dict[str, Any]
Keep = Callable[[Record], None]

SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "prompt": pa.large_string(),
        "prompt_tokens": pa.int32(),
        "log_odds": pa.float64(),
        "mass": pa.float64(),
        "log_likelihood": pa.float64(),
        "reasoning": pa.large_string(),
        "reasoning_tokens": pa.int32(),
        "reply": pa.large_string(),
        "reply_tokens": pa.int32(),
        "budget": pa.int32(),
        "finish": pa.string(),
        "device": pa.string(),
        "versions": pa.string(),
        "log_odds_low": pa.float64(),
        "log_odds_high": pa.float64(),
        "provider": pa.string(),
        "cost": pa.float64(),
        "episode": pa.large_string(),
        "logprobs": pa.list_(pa.float64()),
    }
)


def read_records(folder: Path, columns: Sequence[str] = ()) -> pd.DataFrame:
    """One row per key. If two jobs ran the same trial, the record that was written first counts."""
    return as_frame(_read_shards(folder, columns)).drop_duplicates("key", ignore_index=True)


def copy_records(source: Path, target: Path, keys: Collection[str]) -> None:
    records = _read_shards(source, SCHEMA.names[1:])
    _write_shard(target, records.filter([key in keys for key in records["key"].to_pylist()]))


def _write_shard(folder: Path, records: pa.Table, mark: str = OPENING) -> None:
    write_parquet(folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}{mark}.parquet", records)


def _read_shards(folder: Path, columns: Sequence[str]) -> pa.Table:
    schema = pa.schema([SCHEMA.field(name) for name in ("key", *columns)])
    shards = [schema.empty_table()]
    with ThreadPoolExecutor(_READERS) as threads:
        paths = sorted(folder.glob("[!.]*.parquet"))
        readings = {path: threads.submit(_read_shard, path, schema) for path in paths}
    for path, reading in readings.items():
        try:
            shards.append(reading.result())
        except UNREADABLE as error:
            warn_once(
                f"{path} cannot be read ({error}). Its records count as missing, and `prefladder run` makes "
                "them again. If the file is damaged, delete it to end this warning."
            )
    # A shard from before a column existed has nulls there.
    return pa.concat_tables(shards, promote_options="default")


def _read_shard(path: Path, schema: pa.Schema) -> pa.Table:
    shard = read_parquet(path)
    names = [name for name in schema.names if name in shard.column_names]
    return shard.select(names).cast(pa.schema(map(schema.field, names)))


def as_frame(records: pa.Table) -> pd.DataFrame:
    """Lists stay in Arrow, since an array for each row would outweigh the rest of the record."""
    return records.to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_list(kind) else None
    )


class RecordWriter:
    """Writes a shard every few seconds on a thread of its own, and a last one however the work ends."""

    def __init__(
        self, folder: Path, on_flush: Callable[[], None], before_write: Callable[[], None] = lambda: None
    ) -> None:
        """`before_write` raises if the waiting records must not be kept."""
        self._folder, self._on_flush, self._before_write = folder, on_flush, before_write
        self._waiting: list[Record] = []
        self._mark = OPENING
        self._closing, self._flushing = threading.Event(), threading.Lock()
        self._fault: Exception | None = None
        self._thread = threading.Thread(target=self._flush_until_closed)

    def add(self, record: Record) -> None:
        self._waiting.append(record)
        if len(self._waiting) >= _MOST_WAITING:
            self._flush()
        if self._fault:
            raise self._fault

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._flush()

    def _flush_until_closed(self) -> None:
        try:
            while not self._closing.wait(FLUSH_SECONDS):
                self._flush()
                self._on_flush()
        except Exception as error:
            self._fault = error

    def _flush(self) -> None:
        with self._flushing:
            if records := self._waiting[:]:
                self._before_write()
                table = pa.Table.from_struct_array(pa.array(records, pa.struct(SCHEMA)))
                _write_shard(self._folder, table, self._mark)
                self._mark = ""
                del self._waiting[: len(records)]


class Damaged(UserError):
    """A file without which the folder cannot be opened."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged or missing. Repeat the `prefladder run` that made this folder, "
            "which writes it again and keeps every record."
        )


def write_parquet(path: Path, table: pa.Table) -> None:
    with replacing(path) as temporary:
        pq.write_table(table, temporary, compression="zstd", write_page_checksum=True)


def read_parquet(path: Path) -> pa.Table:
    """Every column, since a file must be whole or damaged for all its readers alike."""
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read(use_threads=False)
        # Only the pages have checksums. The footer has each column's name twice, and the count of rows.
        written = pa.ipc.read_schema(
            pa.py_buffer(b64decode((file.metadata.metadata or {}).get(b"ARROW:schema", b"")))
        )
        if table.num_rows != file.metadata.num_rows or table.schema.names != written.names:
            raise ValueError("its footer does not match its pages")
    return table


def unless_damaged(path: Path, read: Callable[[Path], Content]) -> Content | None:
    """None for a file that is not there, and with a warning for one that cannot be read."""
    try:
        return read(path)
    except FileNotFoundError:
        return None
    except PermissionError:
        raise
    except UNREADABLE:
        warn_once(f"{path} is damaged, and counts as missing. `prefladder run` makes it again.")
        return None


@cache
def warn_once(message: str) -> None:
    notice(f"Warning: {message}")

"""Reading a run folder's files, any of which a disk or a copy may have damaged."""

from base64 import b64decode
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from prefladder.errors import UserError
from prefladder.progress import notice

Content = TypeVar("Content")

UNREADABLE = ValueError, OSError, pa.ArrowException


class Damaged(UserError):
    """A file without which the folder cannot be opened."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged or missing. Repeat the `prefladder run` that made this folder, "
            "which writes it again and keeps every record."
        )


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

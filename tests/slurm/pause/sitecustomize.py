"""On PYTHONPATH, holds a job at a known point in its work, so that no test depends on timing.

The first attempt of each array task writes 2 records to disk and has 3 more in memory. It then leaves its
pid in paused/TASK, under the working directory, and waits for a file named `go`.
"""

import os
import time
from pathlib import Path

from prefladder.atomic import write_text
from prefladder.runs.store import records as store

FLUSHED, HELD = 2, 5

add, added = store.RecordWriter.add, 0


def add_and_pause(writer, record):
    global added
    add(writer, record)
    added += 1
    if added == FLUSHED:
        writer._flush()
    if added == HELD:
        write_text(Path("paused", os.environ["SLURM_ARRAY_TASK_ID"]), str(os.getpid()))
        while not Path("go").exists():
            time.sleep(0.1)


if "SLURM_ARRAY_TASK_ID" in os.environ and "SLURM_RESTART_COUNT" not in os.environ:
    store.FLUSH_SECONDS = 3600
    store.RecordWriter.add = add_and_pause
